import json
import shlex

import pytest

from agentdiff_collector.store import partition_of
from tests.support.runs import fill, run_spans

SUBJECT = "Drop <b>the</b> check \x1b[31m"


def spans(ref, at, *, passes=True, tasks=("refund", "search"), **more):
    root = {"agentdiff.passed": passes}
    return [
        span
        for task in tasks
        for n in range(3)
        for span in run_spans(ref, task, at=at + n, root=root, **more)
    ]


@pytest.fixture
def commits(repository):
    """Nine commits, whose runs were stored newest first. The pass rate falls at the sixth."""
    made = []
    for number in range(9):
        repository.git("commit", "-q", "--allow-empty", "-m", SUBJECT if number == 5 else f"Step {number}")
        made.append(repository.git("rev-parse", "HEAD"))
    refs = [commit[:9] if number == 2 else commit for number, commit in enumerate(made)]
    batches = (spans(ref, 1000 - 10 * at, passes=at < 5) for at, ref in enumerate(refs) if at != 3)
    fill(repository.path / ".agentdiff", *batches)
    return made


@pytest.fixture
def history(cli, repository):
    return lambda *arguments: cli("history", *arguments, cwd=repository.path)


def test_a_range_is_in_gits_order_and_its_change_is_at_the_first_ref_that_shows_it(history, commits):
    found = json.loads(history("main~8..main", "--format", "json").stdout)

    assert [(ref["ref"][:7], ref["runs"], ref["pass_rate"]) for ref in found["refs"]] == [
        (commits[at][:7], 6, float(at < 5)) for at in (1, 2, 4, 5, 6, 7, 8)
    ]
    assert [(c["ref"], c["kind"], c["subject"], c["summary"]) for c in found["changes"]] == [
        (commits[5], "pass_rate", "pass_rate", "pass rate fell: 100% → 0%")
    ]


def test_the_terminal_has_sparklines_and_a_command_that_works(history, commits, cli, repository):
    printed = history("--report-html", "out/history.html").stdout

    assert "████▁▁▁▁" in printed
    assert "(main) Step 8" in printed
    assert "\x1b" not in printed
    command = shlex.split(printed.splitlines()[-1])
    assert "pass rate fell" in cli(*command[1:], cwd=repository.path).stdout
    page = (repository.path / "out/history.html").read_text()
    assert 'href="#change-3-4"' in page
    assert " RED " in page.partition('id="change-3-4"')[2]
    assert "Drop &lt;b&gt;" in page
    assert "<b>the" not in page


def test_refs_show_their_branches_and_subjects_without_the_trials_of_a_bisection(cli, commits, repository):
    fill(repository.path / ".agentdiff", spans(f"bisect@{commits[3]}", 0))

    listed, every = (
        json.loads(cli("refs", "--format", "json", *flags, cwd=repository.path).stdout)
        for flags in ((), ["--all"])
    )

    assert (listed[-1]["branches"], listed[-1]["subject"]) == ("main", "Step 8")
    assert (len(listed), len(every), listed[2]["subject"]) == (8, 9, "Step 2")


def test_labels_stand_side_by_side_on_the_tasks_that_all_of_them_ran(history, repository):
    commit = repository.commit()
    small, large = spans(f"MODEL=small@{commit}", 0, passes=False), spans(f"MODEL=large@{commit}", 9)
    extra = spans(f"MODEL=large@{commit}", 20, passes=False, tasks=["extra"])
    fill(repository.path / ".agentdiff", small, large, extra)

    found = json.loads(history("MODEL=large", "MODEL=small@main", "--format", "json").stdout)

    assert [(ref["name"], ref["pass_rate"]) for ref in found["refs"]] == [
        ("MODEL=large", 1),
        ("MODEL=small", 0),
    ]
    rows = [line.split() for line in history("MODEL=large", "MODEL=small").stdout.splitlines()]
    assert ["refund", "3/3", "0/3"] in [[word for word in row if "$" not in word] for row in rows]


def test_one_ref_by_day_marks_the_day_and_hides_prompts(history, repository):
    prompt = {
        "gen_ai.input.messages": json.dumps(
            [{"role": "user", "parts": [{"type": "text", "content": "secret"}]}]
        )
    }
    days = (spans("prod", day * 86_400, passes=day < 4, tasks=[None], chat=prompt) for day in range(8))
    fill(repository.path / ".agentdiff", *days)

    printed = history("prod", "--by", "day", "--format", "json").stdout

    found = json.loads(printed)
    assert [found["refs"][change["point"]]["name"] for change in found["changes"]] == ["2026-09-25"]
    assert "secret" not in printed
    assert "secret" in history("prod", "--by", "day", "--format", "json", "--show-values").stdout


@pytest.mark.parametrize("number", [0, 2, 5, 8])
def test_a_damaged_file_is_reported_and_never_reads_as_no_change(history, commits, repository, number):
    ref = commits[number][: 9 if number == 2 else None]
    (damaged,) = (repository.path / ".agentdiff" / "records" / partition_of(ref)).glob("*.parquet")
    damaged.write_bytes(b"x" * damaged.stat().st_size)

    found = json.loads(history("--format", "json").stdout)

    assert "some evidence is missing" in found["summary"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["nope..main"], 2, "git cannot list the range nope..main"),
        (["main..main"], 3, "none of the 0 commits"),
        (["main~2..main", "main"], 2, "either one range"),
        (["--by", "day"], 2, "one ref over time"),
        (["mian"], 2, "unknown ref 'mian'"),
    ],
)
def test_bad_input_names_its_cause(history, commits, arguments, status, message):
    done = history(*arguments)

    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
