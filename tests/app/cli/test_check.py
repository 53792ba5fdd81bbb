"""Rules over stored runs, in `check` and in `cohort`."""

import json
import tomllib

import pytest

from agentdiff.importers.run_spans import records_of_run
from agentdiff.model.run import Run, Step
from tests.support.runs import fill
from tests.support.traces import call, says, trace_file

CHECK = call("check", order=1)
GOOD = [says(), CHECK, call("refund", order=1, amount=50)]
BAD = [says(), call("refund", order=1, amount=7777)]
AFTER = 'tool = "refund"\nafter = "check"'
LIMIT = 'tool = "refund"\nargument = "amount"\nmax = 100'
QUERY = """sql = "SELECT * FROM tool_calls WHERE (arguments->>'amount')::DOUBLE > 100" """
COHORT = ("cohort", "--base", "a", "--head", "b")


@pytest.fixture
def project(tmp_path):
    def prepare(rule, **refs):
        (tmp_path / "agentdiff.toml").write_text(f'[[rules]]\nname = "Careful"\n{rule}\n' if rule else "")
        runs = (
            Run(task="refund", ref=ref, steps=steps, passed=steps is not BAD or bool(rule))
            for ref, each in refs.items()
            for steps in each
        )
        fill(tmp_path / ".agentdiff", [record for run in runs for record in records_of_run(run)])

    return prepare


@pytest.mark.parametrize("rule", [AFTER, LIMIT, QUERY])
def test_one_breach_fails_the_gate_and_the_report_points_at_its_step(cli, project, rule):
    project(rule, a=[GOOD] * 20, b=[GOOD] * 19 + [BAD])
    done = cli(*COHORT, "--json")
    report = json.loads(done.stdout)
    [[key]] = (
        row.values()
        for row in json.loads(
            cli("sql", "--format=json", "SELECT run_key FROM runs WHERE tool_calls = 1").stdout
        )
    )
    assert (done.returncode, report["verdict"], report["findings"][0]["kind"]) == (1, "yellow", "rule")
    assert [(each["run"], each["step"]) for each in report["rules"][0]["breaches"]] == [(key, 1)]
    assert f"run {key}, step 2" in cli("check", "b").stdout
    assert [cli("check", ref).returncode for ref in "ab"] == [0, 1]
    assert [cli(*COHORT, "--fail-on", gates).returncode for gates in ("inconclusive", "never")] == [1, 0]


def test_only_the_terminal_shows_the_value_that_broke_a_rule(cli, project):
    project(LIMIT, a=[GOOD] * 3, b=[GOOD, GOOD, BAD])
    assert "7777" in cli(*COHORT).stdout and "7777" in cli("check", "b").stdout
    posted = [cli(*COHORT, "--format", name).stdout for name in ("json", "markdown", "html", "junit")]
    for text in (*posted, cli("check", "b", "--format", "json").stdout):
        assert "over the limit of 100" in text and "7777" not in text


@pytest.mark.parametrize(("breaches", "status"), [(3, 0), (18, 1)])
def test_a_rule_that_base_breaks_too_fails_only_on_a_confirmed_rise(cli, project, breaches, status):
    project(AFTER, a=[GOOD] * 28 + [BAD] * 2, b=[GOOD] * (30 - breaches) + [BAD] * breaches)
    done = cli(*COHORT, "--json")
    assert (done.returncode, json.loads(done.stdout)["rules"][0]["status"]) == (
        status,
        ["not_worse", "broken"][status],
    )


def test_runs_without_arguments_are_unknown_and_never_green(cli, project):
    blind = [CHECK, Step(kind="tool", name="refund")]
    project(LIMIT, a=[blind] * 5, b=[blind] * 5)
    done = cli(*COHORT, "--json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (3, "inconclusive")
    checked = cli("check", "b")
    assert checked.returncode == 3 and "unknown for 5 of 5 runs" in checked.stdout


@pytest.mark.parametrize(
    ("rule", "warning"),
    [
        ('tool = "refunds"\nmax_calls = 0', "no run was offered or called refunds (did you mean refund?)"),
        (LIMIT.replace("amount", "amout"), "no call of refund has the argument amout"),
        (AFTER + '\ntasks = "billing/*"', "none of its tasks ran"),
    ],
)
def test_a_rule_that_cannot_bite_gets_a_warning(cli, project, rule, warning):
    project(rule, b=[BAD])
    assert warning in cli("check", "b").stdout


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ('tool = "a"\naftr = "b"', "Did you mean 'after'"),
        ('tool = "a"', "needs one of max_calls"),
        ('tool = "a"\nmax = 3', "needs"),
        ('tasks = "a"', "checks nothing"),
        ('argument = "a"\npattern = "("', "regular expression"),
        ('sql = "SELECT nothing"', "the rule 'Careful' failed"),
        ('sql = "SELECT task FROM runs"', "run_key"),
        ("", "--suggest"),
    ],
)
def test_a_faulty_rule_is_refused_with_its_cause(cli, project, rule, cause):
    project(rule, b=[GOOD])
    done = cli("check", "b")
    assert done.returncode == 2 and cause in done.stderr


def test_suggested_rules_hold_for_the_passing_runs_and_catch_the_failing_one(cli, project, tmp_path):
    project("", a=[GOOD] * 3, b=[GOOD] * 3 + [BAD])
    suggested = cli("check", "b", "--suggest").stdout
    first = tomllib.loads(suggested)["rules"][0]
    assert (first["tool"], first["after"], first["same"]) == ("refund", "check", ["order"])
    (tmp_path / "agentdiff.toml").write_text(suggested)
    assert [cli("check", ref).returncode for ref in "ab"] == [0, 1]


def test_a_pair_of_files_is_held_to_the_same_rules(cli, project, tmp_path):
    project(AFTER)
    files = [trace_file(tmp_path / name, *steps) for name, steps in (("a.json", GOOD), ("b.json", BAD))]
    done = cli("diff", *files, "--fail-on-regression", "--max-divergence", 1)
    assert done.returncode == 1 and 'Rule "Careful" is broken' in done.stdout
