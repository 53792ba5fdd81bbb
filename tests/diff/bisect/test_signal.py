from agentdiff.diff import Settings
from agentdiff.diff.bisect.result import Followed
from agentdiff.diff.bisect.signal import Signal
from agentdiff.model.run import Run, Step


def run(task="refund", amount=50, **fields):
    calls = [Step(kind="tool", name="refund", arguments={"amount": amount})] if amount else []
    return Run(task=task, steps=[Step(kind="llm", name="model"), *calls], **fields)


def signal(kind, subject, good, bad, rising=None):
    return Signal(
        Followed(id="f", kind=kind, subject=subject, summary="", rising=rising), good, bad, Settings()
    )


def test_an_argument_is_followed_by_its_new_value_and_is_unknown_without_a_call():
    followed = signal(
        "argument", "refund.amount", [run(), run("other")] * 3, [run(amount=500), run("other")] * 3
    )

    assert followed.tasks == ("refund",)
    assert followed.scores([[run(amount=each)] for each in (500, 50, 70, None)]) == [1, 0, 0, None]


def test_a_run_that_fails_for_another_reason_does_not_show_a_fall_in_pass_rate():
    failing = run(passed=False, error="AssertionError: too much")
    followed = signal("pass_rate", "pass_rate", [run(passed=True)] * 3, [failing] * 3, rising=False)

    others = [
        run(passed=False, error="NameError: x"),
        run(passed=False, status_code=429),
        Run(task="refund", passed=False),
    ]

    assert followed.scores([[failing], *([each] for each in others)]) == [1, None, None, None]


def test_a_task_that_moved_the_other_way_is_not_picked():
    good = [run("fell", passed=True), run("rose", passed=False)] * 3
    bad = [run("fell", passed=False), run("rose", passed=True)] * 3

    assert signal("pass_rate", "pass_rate", good, bad, rising=False).tasks == ("fell",)
