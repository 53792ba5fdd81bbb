import random

from agentdiff.diff import ArgumentRule
from agentdiff.model.run import Step
from tests.support.scripted import call, compared, only, run


def coding(task, rng, *, tests, bad_edit):
    def edit(action, failed=False):
        return Step(
            kind="tool", name="editor", arguments={"command": action, "path": "a.py"}, is_error=failed
        )

    steps = [call("bash", command=rng.choice(["ls", "grep -r x .", "git log | head"])) for _ in range(4)]
    steps += [edit("view"), *[edit("str_replace", failed=True)] * bad_edit, edit("str_replace")]
    steps += [call("bash", command=f"cd /repo && python -m pytest t{task}.py | tail")] * tests
    return run(*steps, task=f"issue-{task}")


def test_runs_that_stop_testing_and_edits_that_fail_are_two_causes():
    rng = random.Random(0)
    base = [coding(task, rng, tests=task >= 2, bad_edit=task == 7) for task in range(56)]
    head = [coding(task, rng, tests=task in (3, 4), bad_edit=task < 32) for task in range(56)]
    assert [cause.summary for cause in compared(base, head).causes] == [
        "editor(str_replace) fails: fails in 1/56 → 32/56 runs",
        "Skips the tests (pytest): called in 54/56 → 2/56 runs",
    ]


def test_another_action_is_one_finding_and_is_told_by_its_name():
    sides = (run(call("orders", action="look"), call("orders", action=name)) for name in ("refund", "cancel"))
    report = compared(*sides)
    assert only(report).subject == "orders.action"
    assert [cause.headline for cause in report.causes] == ["Calls orders(cancel) instead of orders(refund)"]


def test_a_rule_that_ignores_the_command_ignores_its_actions():
    sides = (run(call("bash", command=command)) for command in ("pytest", "rm x"))
    assert compared(*sides, arguments=[ArgumentRule(path="command", ignore=True)]).findings == ()


def test_the_name_of_a_scratch_file_is_no_change_but_that_of_a_source_file_is():
    def writing(*paths):
        return compared(*(run(call("create", path=path)) for path in paths))

    assert writing("/repo/reproduce_bug.py", "/repo/test_fix.py").findings == ()
    assert only(writing("/repo/temperature.py", "/repo/template.py")).path == "path"


def test_a_tool_has_actions_even_if_only_runs_in_the_middle_show_them():
    def side(command):
        plain = [run(call("shell", input="y"), task=task) for task in "az" for _ in range(30)]
        return plain + [run(call("shell", command=command), task="m")] * 10

    [cause] = compared(side("git commit"), side("git push")).causes
    assert cause.headline == "Runs git push instead of git commit"
