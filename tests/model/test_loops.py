import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from agentdiff import ArgumentRule, compare
from agentdiff.model.loops import loops_in
from agentdiff.model.run import Step
from agentdiff_collector.normalize import clip
from tests.support.traces import LOOKUP, REFUND, call, run, says, subagent
from tests.support.trials import TRIALS, trial

RERUN = call("bash", "AssertionError", error="exit 1", command="python check.py")


def edit(number, tool="bash"):
    return call(tool, "", command=f"sed -i {number}d shop.py")


def named(made):
    return [([made.steps[index].name for index in loop.steps], loop.rounds) for loop in loops_in(made)]


LOOPS = {
    "the same call": ([LOOKUP, says("Again"), LOOKUP, says("Once more"), LOOKUP], ["lookup"], 3),
    "retries": ([call("pay", error="busy", request_id=f"r{n}") for n in range(6)], ["pay"], 6),
    "backing off": ([call("pay", error=f"retry in {2**n} s") for n in range(3)], ["pay"], 3),
    "retries that end well": ([*[call("pay", error="busy", n=1)] * 2, call("pay", "ok", n=1)], ["pay"], 3),
    "a cycle": ([LOOKUP, REFUND] * 4, ["lookup", "refund"], 4),
    "the same edit": ([edit(1, "edit"), RERUN] * 3, ["edit", "bash"], 3),
    "a stuck poll": ([call("poll", f"queued at 10:04:1{n}, took 0.{n}s") for n in range(5)], ["poll"], 5),
    "a batch": ([call(name, "ok", parallel=n) for n in range(3) for name in "ab"], ["a", "b"], 3),
    "inside a branch": (
        [subagent("x", parallel=1), subagent("y", parallel=1)]
        + [step for n in range(3) for step in (replace(LOOKUP, parent=0), call("read", parent=1, page=n))],
        ["lookup"],
        3,
    ),
}
ORDINARY_WORK = {
    "edit and rerun": [step for n in range(5) for step in (edit(n), RERUN)],
    "with another tool": [step for n in range(5) for step in (edit(n, "edit"), RERUN)],
    "with unknown edits": [Step(kind="tool", name="edit"), RERUN] * 4,
    "one retry": [call("pay", error="busy", n=1), call("pay", "ok", n=1)],
    "checking twice": [LOOKUP, LOOKUP],
    "other attempts": [call("open", error="not found", path=name) for name in "abc"],
    "other failures": [call("make", error=f"{name} is missing") for name in ("gcc", "ld", "libz")],
    "paging": [call("list", "ok", page=n) for n in range(3)],
    "progress": [call("poll", f"{n}0% done", job=1) for n in range(4)],
    "the next day": [call("next_day", f"2026-03-0{n}") for n in range(1, 5)],
    "a growing log": [call("tail", clip("line\n" * (1000 + n)), file="log") for n in range(3)],
    "parallel calls": [replace(LOOKUP, parallel=1)] * 3,
    "parallel subagents": [subagent("x", parallel=1)] * 3 + [replace(LOOKUP, parent=n) for n in range(3)],
    "one subagent's jobs": [
        step for n, job in enumerate("abc") for step in (subagent("x", job), replace(LOOKUP, parent=2 * n))
    ],
    "the user asks again": [replace(LOOKUP, turn=n) for n in range(3)],
    "unknown arguments": [Step(kind="tool", name="lookup", output="ok")] * 3,
    "nothing to go by": [call("next_page")] * 3,
    "talk": [says("Hm")] * 3,
}


def verdicts(steps):
    """The loops in the report on a pair, and whether the report on cohorts has any."""
    base, head = run(call("start")), run(call("start"), *[replace(s, parent=shifted(s)) for s in steps])
    findings = compare([base] * 5, [head] * 5).findings
    kinds = {found.kind for finding in findings for found in (finding, *finding.effects)}
    return [
        (loop["steps"], loop["iterations"]) for loop in compare(base, head).loops_detected
    ], "loop" in kinds


def shifted(step):
    return None if step.parent is None else step.parent + 1


@pytest.mark.parametrize("case", LOOPS)
def test_pairs_and_cohorts_agree_on_a_loop(case):
    steps, names, rounds = LOOPS[case]
    assert verdicts(steps) == ([(names, rounds)], True)


@pytest.mark.parametrize("case", ORDINARY_WORK)
def test_ordinary_work_is_no_loop(case):
    assert verdicts(ORDINARY_WORK[case]) == ([], False)


def test_editing_and_rerunning_is_no_repeated_call_either():
    assert compare(run(), run(*ORDINARY_WORK["edit and rerun"])).identical_call_loops == []


def test_a_rule_can_name_an_argument_that_is_new_on_each_try():
    tries = run(*[call("pay", "busy", attempt=n) for n in range(3)])
    assert loops_in(tries) == []
    assert loops_in(tries, [ArgumentRule(path="attempt", ignore=True)]) == [((0,), 3)]


@given(st.text("abc", max_size=20))
def test_every_loop_is_really_in_the_run_and_new_work_between_ends_them_all(names):
    steps = [call(name, "ok") for name in names]
    for block, rounds in named(run(*steps)):
        assert "".join(block) * rounds in names
    assert not named(run(*[step for n, old in enumerate(steps) for step in (old, edit(n))]))


@pytest.mark.parametrize("name", [name for name in TRIALS if name.startswith("dfah")])
def test_trials_that_recorded_neither_arguments_nor_results_have_no_loop(name):
    assert not any(map(loops_in, trial(name).runs))
