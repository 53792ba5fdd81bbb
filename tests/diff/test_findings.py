import random

import pytest
from msgspec.structs import replace

from agentdiff.diff import compare_cohorts
from agentdiff.model.run import Step
from tests.support.scripted import call, compared, only, repeats, run
from tests.support.simulate import FLAKY, STEADY

LOOKUP, REFUND, SEARCH = call("lookup", id="A-100"), call("refund", amount=49.99), call("search", q="x")


def model(name="gpt", **fields):
    return Step(kind="llm", name=name, **fields)


def test_a_dropped_tool_is_named_with_its_position_size_and_interval():
    finding = only(compared(run(LOOKUP, REFUND), run(LOOKUP)))
    assert finding.summary == "refund no longer called: 5/5 → 0/5 runs, at position 1"
    assert (finding.kind, finding.task, finding.tool, finding.positions) == ("tool", "refund", "refund", (1,))
    assert finding.size.low == finding.size.estimate == -1 < finding.size.high < 0


def test_a_tool_called_in_place_of_another_is_one_finding():
    finding = only(compared(run(LOOKUP, REFUND), run(LOOKUP, call("credit"))))
    assert finding.summary == "refund replaced by credit: 5/5 → 0/5 runs, at position 1"


def test_more_calls_with_new_arguments_are_a_count_and_not_a_loop():
    finding = only(compared(run(SEARCH), run(SEARCH, call("search", q="y"), call("search", q="z"))))
    assert (finding.kind, finding.summary) == ("tool", "search calls per run: 1 → 3")


def test_a_retry_loop_leads_and_all_that_it_raises_are_its_effects():
    def looping(number):
        tries = [replace(call("search", q="x", request_id=f"{number}-{n}"), is_error=n < 3) for n in range(4)]
        return run(*tries, input_tokens=4000 + number, cost_usd=0.04, duration_ms=9000 + number)

    before = run(call("search", q="x", request_id="r"), input_tokens=1000, cost_usd=0.01, duration_ms=2000)
    finding = only(compared(before, looping))
    assert finding.summary == "search now loops (4 times in a row): 0/5 → 5/5 runs"
    assert {effect.kind for effect in finding.effects} == {
        "steps",
        "tokens",
        "cost",
        "duration",
        "error",
        "tool",
    }


def test_two_tools_that_loop_in_turn_are_one_finding():
    assert only(compared(run(SEARCH, LOOKUP), run(*[SEARCH, LOOKUP] * 4))).kind == "loop"


def test_a_removed_subagent_has_the_fall_in_tokens_and_time_beside_it():
    inner = [Step(kind="agent", name="writer", parent=0), replace(SEARCH, parent=1), model("small", parent=1)]
    finding = only(
        compared(
            lambda n: run(call("delegate"), *inner, model(), input_tokens=2000 + n, duration_ms=900 + n),
            lambda n: run(model(), input_tokens=1000 + n, duration_ms=600 + n),
            10,
        )
    )
    assert finding.summary == "subagent writer no longer called: 10/10 → 0/10 runs"
    effects = [effect.summary for effect in finding.effects]
    assert {"input tokens -50%: 2,004 → 1,004", "duration -33%: 904 ms → 604 ms"} <= set(effects)


def test_a_skill_and_the_call_that_loads_it_are_one_finding():
    finding = only(compared(run(SEARCH), run(replace(call("load_skill", name="pdf"), skill="pdf"), SEARCH)))
    assert (finding.kind, finding.summary) == ("skill", "skill pdf now used: 0/5 → 5/5 runs")


def test_a_tool_that_moves_past_two_others_is_one_change_of_order():
    assert only(compared(run(LOOKUP, SEARCH, REFUND), run(REFUND, LOOKUP, SEARCH))).kind == "order"


def test_parallel_calls_have_no_order():
    one, other = replace(LOOKUP, parallel=0), replace(SEARCH, parallel=0)
    assert compared(run(one, other), run(other, one)).verdict == "green"


def test_a_call_that_stops_failing_is_an_improvement_with_its_retry():
    finding = only(compared(run(replace(SEARCH, is_error=True), SEARCH), run(SEARCH)))
    assert (finding.summary, finding.direction) == ("search no longer fails: 5/5 → 0/5 runs", "better")


@pytest.mark.parametrize(
    ("before", "after", "kind", "summary"),
    [
        (run(), run(error="boom"), "error", "the run now fails: 0/3 → 3/3 runs"),
        (run(model()), run(model("claude")), "model", "model changed: gpt -> claude"),
        (
            run(model(system_prompt="Be brief.")),
            run(model(system_prompt="Be kind.")),
            "prompt",
            'system prompt changed: "Be brief." -> "Be kind."',
        ),
        (
            run(model(tool_definitions=(("a", "1"), ("b", "1")))),
            run(model(tool_definitions=(("c", "1"), ("a", "2")))),
            "prompt",
            "tool definitions changed: added c; removed b; redefined a",
        ),
        (
            run(output="Canberra"),
            run(output="Sydney"),
            "output",
            'final answer changed: "Canberra" -> "Sydney"',
        ),
        (run(passed=True), run(passed=False), "pass_rate", "pass rate fell: 100% → 0% (3/3 → 0/3 runs)"),
        (run(scores={"tone": 0.9}), run(scores={"tone": 0.6}), "score", "score tone fell: 0.9 → 0.6"),
        (run(measures={"lines": 10}), run(measures={"lines": 25}), "measure", "lines +150%: 10 → 25"),
        (run(cost_usd=0.1), run(cost_usd=0.2), "cost", "cost +100%: $0.10 → $0.20"),
        (run(model(output_tokens=50)), run(model(output_tokens=80)), "tokens", "output tokens +60%: 50 → 80"),
    ],
)
def test_a_steady_agent_shows_each_kind_of_change_at_three_repeats(before, after, kind, summary):
    finding = only(compared(before, after, 3))
    assert (finding.kind, finding.summary) == (kind, summary)


def test_a_sentence_added_to_a_prompt_that_is_filled_in_for_each_user_is_found():
    def side(extra):
        return lambda n: run(
            model(system_prompt=f"Help {random.Random(f'{extra}{n}').random()}. Be brief.{extra}")
        )

    assert "Never refund" in only(compared(side(""), side(" Never refund."))).summary


def test_a_clean_split_is_only_suspected_when_another_task_is_flaky():
    flaky = repeats(lambda n: run(task="other", passed=n > 0), 3)
    report = compared([*repeats(run(REFUND), 3), *flaky], [*repeats(run(), 3), *flaky])
    assert report.verdict == "inconclusive"
    assert [(f.subject, f.evidence, f.more_runs) for f in report.findings] == [("refund", "suspected", 2)]


def test_a_tool_that_vanishes_from_thirty_tasks_is_one_finding_at_one_repeat():
    sides = ([run(*steps, task=f"t{n}") for n in range(30)] for steps in ([LOOKUP, REFUND], [REFUND]))
    finding = only(compared(*sides))
    assert (finding.task, len(finding.tasks), finding.before.text) == (None, 30, "30/30")


def test_one_costly_task_among_twenty_noisy_ones_is_found():
    head = STEADY.but(token_noise=0.1).cohort("head", 5).runs
    head = [replace(r, cost_usd=r.cost_usd * 5) if r.task == "task-3" else r for r in head]
    finding = only(compared(list(STEADY.but(token_noise=0.1).cohort("base", 5).runs), head))
    assert (finding.kind, finding.task) == ("cost", "task-3")


@pytest.mark.parametrize(
    ("change", "kinds"), [({"tokens": 1.03}, []), ({"latency": 1.4}, []), ({"latency": 2}, ["duration"])]
)
def test_a_metric_must_move_enough_to_care_about(change, kinds):
    report = compare_cohorts(STEADY.cohort("base", 20), STEADY.but(**change).cohort("head", 20))
    assert [finding.kind for finding in report.findings] == kinds


def test_a_fall_in_pass_rate_is_listed_first_and_an_improvement_last():
    head = FLAKY.but(pass_rate=0.3, tokens=0.5, changed=(1,))
    report = compare_cohorts(FLAKY.cohort("base", 6), head.cohort("head", 6))
    assert [finding.kind for finding in report.findings] == ["pass_rate", "argument", "tokens"]
    assert report.verdict == "red"


def test_a_suspect_among_hundreds_of_repeats_says_how_many_more_it_needs():
    (finding,) = compared([run(SEARCH)] * 600, [run(SEARCH)] * 594 + [run()] * 6).findings
    assert finding.evidence == "suspected"
    assert finding.more_runs > 100


def test_a_scorer_that_raises_in_head_is_not_a_scorer_that_was_removed():
    report = compared(run(call("a"), scores={"tone": 1.0}), run(call("a"), broken_scorers=("tone",)))
    assert report.findings == ()
    assert report.verdict != "green"
