import pytest

from agentdiff.importers.run_spans import records_of_run
from agentdiff.model.run import Run, Step
from agentdiff.runs.scan import Reader
from agentdiff_collector.store import Store


@pytest.fixture
def store(tmp_path):
    runs = [
        Run(task=task, ref=ref, steps=[Step(kind="tool", name="x")])
        for task in ("a", "b")
        for ref in ("v1", "v2")
    ]
    Store.open(tmp_path / ".agentdiff", create=True).append(
        [each for run in runs for each in records_of_run(run)]
    )
    return Reader(tmp_path / ".agentdiff")


def test_results_are_joined_to_one_refs_runs_and_can_be_corrected(cli, store, tmp_path):
    (tmp_path / "r.csv").write_text("task,passed,tone\na,false,0.5\nb,true,1\nlost,true,1\n")
    done = cli("score", "r.csv", "--ref", "v1")
    assert "Joined 2 of 3 results to 2 runs at v1. Scores: tone." in done.stdout
    assert "1 result matched no run: lost (line 4)." in done.stdout
    (tmp_path / "r.csv").write_text("task,passed\na,true\n")
    cli("score", "r.csv", "--ref", "v1")
    assert {run.task: (run.passed, run.scores) for run in store.runs("v1")} == {
        "a": (True, {"tone": 0.5}),
        "b": (True, {"tone": 1}),
    }
    assert [run.passed for run in store.runs("v2")] == [None, None]


@pytest.mark.parametrize(
    ("flags", "message"), [([], "say with --ref"), (["--ref", "v1"], "no result matches a run at v1")]
)
def test_it_refuses_to_guess_the_ref_or_to_join_nothing(cli, store, tmp_path, flags, message):
    (tmp_path / "r.csv").write_text("task,passed\nlost,true\n")
    done = cli("score", "r.csv", *flags)
    assert (done.returncode, message in done.stderr) == (2, True)
