import pytest

from agentdiff.model.errors import AgentdiffError, ComparisonError
from agentdiff.model.run import Cohort, Step
from agentdiff.model.selection import Selection
from tests.support.scripted import run

DAY = 86_400 * 10**9
COHORT = Cohort(
    ref="main",
    runs=[
        run(
            Step(kind="llm", name="gpt-4o"),
            task="a[1]",
            service="web",
            start_ns=0,
            attributes={"env": "prod"},
        ),
        run(Step(kind="llm", name="claude"), task="b", service="web", agent="helper", start_ns=DAY),
        run(task="c", service="batch", start_ns=2 * DAY, attributes={"env": "dev"}),
    ],
)


@pytest.mark.parametrize(
    ("where", "times", "tasks"),
    [
        (["service=web"], {}, ["a[1]", "b"]),
        (["task=a[1]", "task=c"], {}, ["a[1]", "c"]),
        (["service=web", "agent=helper"], {}, ["b"]),
        (["model=gpt*"], {}, ["a[1]"]),
        (["env != prod"], {}, ["b", "c"]),
        ([], {"since": "1970-01-02", "until": "1970-01-03T01:00+01:00"}, ["b"]),
        ([], {"until": "7d"}, ["a[1]", "b", "c"]),
    ],
)
def test_runs_are_selected(where, times, tasks):
    assert [run.task for run in Selection.parse(where, **times).apply(COHORT).runs] == tasks


def test_selecting_nothing_lists_what_there_is():
    with pytest.raises(
        ComparisonError, match=r"no run of main has service=wbe\. Values of service there: web"
    ):
        Selection.parse(["service=wbe"]).apply(COHORT)


@pytest.mark.parametrize("bad", [{"where": ["prod"]}, {"since": "last week"}])
def test_a_malformed_selection_says_what_to_write(bad):
    with pytest.raises(AgentdiffError, match="Write"):
        Selection.parse(**bad)
