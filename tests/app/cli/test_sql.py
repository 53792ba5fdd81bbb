import csv
import io
import json

import pytest

from tests.support.runs import fill, run_spans

HOSTILE = '=cmd() [red]"x",\x1b[2J'


@pytest.fixture(autouse=True)
def store(tmp_path):
    return fill(
        tmp_path / ".agentdiff",
        run_spans("a"),
        run_spans("b", HOSTILE, at=1, root={"agentdiff.passed": False}),
    )


def test_json_is_one_array_of_objects_with_nested_arguments(cli):
    done = cli(
        "sql", "SELECT ref, ref, arguments, 'nan'::DOUBLE AS n FROM tool_calls ORDER BY 1", "--format", "json"
    )

    assert json.loads(done.stdout) == [
        {"ref": ref, "ref_1": ref, "arguments": {"amount": 49.99}, "n": None} for ref in "ab"
    ]


def test_users_text_stays_text_in_a_spreadsheet_and_a_terminal(cli):
    query = "SELECT task, -1 AS number FROM runs WHERE ref = 'b'"

    rows = list(csv.reader(io.StringIO(cli("sql", query, "--format", "csv").stdout)))

    assert rows == [["task", "number"], ['\'=cmd() [red]"x",\\x1b[2J', "-1"]]
    assert '[red]"x",\\x1b[2J' in cli("sql", query).stdout


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELEC 1", "syntax error"),
        ("FROM run", "runs"),
        ("SELECT task::INT FROM runs", "convert"),
        (" ", "empty"),
    ],
)
def test_a_bad_query_exits_2_with_its_cause(cli, query, cause):
    done = cli("sql", query)

    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_an_empty_store_gives_no_rows_and_says_how_to_fill_it(cli):
    done = cli("sql", "FROM runs", "--format", "json", "--store", "none")

    assert (done.returncode, json.loads(done.stdout)) == (0, [])
    assert "agentdiff ingest" in done.stderr


def test_refs_come_newest_first_with_their_pass_rates(cli):
    listed = json.loads(cli("refs", "--format", "json").stdout)

    assert [(row["ref"], row["runs"], row["pass_rate"]) for row in listed] == [("b", 1, 0), ("a", 1, 1)]


@pytest.mark.parametrize(
    ("flags", "refs"),
    [
        ((), "ba"),
        (("--ref", "a"), "a"),
        (("--failed",), "b"),
        (("--task", '"x"'), "b"),
        (("--task", "'"), ""),
        (("--limit", 1), "b"),
    ],
)
def test_runs_can_be_filtered(cli, flags, refs):
    assert [row["ref"] for row in json.loads(cli("runs", *flags, "--format", "json").stdout)] == list(refs)


def test_a_task_that_was_rerun_weighs_no_more_in_the_pass_rate_of_a_ref(cli, tmp_path):
    failing = [run_spans(task="suspect", at=at, root={"agentdiff.passed": False}) for at in range(9)]
    fill(tmp_path / "rerun", *failing, *(run_spans(task=task) for task in "abc"))

    [ref] = json.loads(cli("refs", "--format", "json", "--store", tmp_path / "rerun").stdout)

    assert (ref["runs"], ref["tasks"], ref["pass_rate"]) == (12, 4, 0.75)
