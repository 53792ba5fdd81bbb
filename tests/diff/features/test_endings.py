import pytest

from agentdiff.diff.privacy import without_values
from agentdiff.model.run import Step
from tests.support.scripted import call, compared, only, run


def stopping(reason="stop", **fields):
    return run(
        call("search"), Step(kind="llm", name="m", finish_reason=reason), **{"ending": "done"} | fields
    )


@pytest.mark.parametrize(
    ("head", "subject", "words"),
    [
        (stopping(ending="max_steps"), "step_limit", "runs now stop at the step limit: 0/3 → 3/3 runs"),
        (stopping("length"), "cut_off", "runs now end in an answer that is cut off"),
        (stopping("refusal"), "refusal", "runs now end in a refusal"),
        (stopping(output="I'm sorry, but I can't help with that."), "refusal", "runs now end in a refusal"),
        (stopping(ending="gave_up"), "gave_up", "runs now end with gave_up"),
    ],
)
def test_a_new_ending_is_one_finding(head, subject, words):
    found = only(compared(stopping(), head, 3))
    assert (found.kind, found.subject) == ("ending", subject)
    assert found.summary.startswith(words)


def test_runs_without_calls_are_one_finding_when_each_task_loses_another_tool():
    base = [run(call(f"tool_{task}"), task=str(task)) for task in range(20)]
    head = [run(Step(kind="llm", name="m"), task=str(task)) for task in range(20)]
    assert compared(base, head).causes[0].headline == "Calls no tool at all"


def test_failing_for_a_new_reason_is_a_finding_that_a_posted_report_does_not_quote():
    base, head = (
        stopping(passed=False, failed_checks=(check,)) for check in ("tone", "assert 15.25 == None")
    )
    report = compared(base, head)
    assert only(report).summary == 'failed check changed: "tone" -> "assert 15.25 == None"'
    assert "15.25" not in repr(without_values(report))
