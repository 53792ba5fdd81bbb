import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Indel

from agentdiff import compare, parse_trace_data
from agentdiff.diff.align import Options, compare_runs
from agentdiff.model.run import Run, Step
from tests.support.traces import LOOKUP, REFUND, REPLY, TENFOLD, TIMEOUT, call, run, says, trace_data


def test_the_metrics_are_those_that_agent_trajectory_diff_printed():
    report = compare(
        parse_trace_data(trace_data(LOOKUP, REFUND, REPLY, cost=0.010)),
        parse_trace_data(trace_data(TIMEOUT, TIMEOUT, LOOKUP, TENFOLD, REPLY, cost=0.013)),
    )
    assert (report.trajectory_divergence_index, report.baseline_wei, report.candidate_wei) == (0.25, 0, 0.4)
    assert [(loop["steps"], loop["iterations"]) for loop in report.loops_detected] == [(["lookup"], 2)]
    assert (report.baseline_recovery_steps, report.candidate_recovery_steps) == (0, 1)
    assert (report.recovery_step_ratio, report.cost_delta_percentage) == (1, 30)
    assert [row.diff_status for row in report.step_diffs] == [
        "added",
        "added",
        "matched",
        "modified",
        "matched",
    ]
    changed = {"amount": {"status": "changed", "old_value": 49.99, "new_value": 499.99}}
    assert report.step_diffs[3].argument_diff == changed
    assert report.tool_call_counts == {"lookup": 3, "refund": 1, "reply": 1}


def test_order_counts_unless_the_calls_are_parallel():
    assert compare(run(LOOKUP, REFUND), run(REFUND, LOOKUP)).trajectory_divergence_index == 0.5
    a, b = call("a", parallel=1), call("b", parallel=1)
    report = compare(run(a, b), run(b, a))
    assert report.trajectory_divergence_index == 0
    assert {row.diff_status for row in report.step_diffs} == {"matched_commutative"}


def test_strict_signatures_count_values():
    assert compare(run(REFUND), run(TENFOLD)).trajectory_divergence_index == 0
    assert compare(run(REFUND), run(TENFOLD), strict_tool_signatures=True).trajectory_divergence_index == 1


def test_neither_another_model_nor_missing_arguments_is_divergence():
    bare = run(says(model="large"), Step(kind="tool", name="refund"))
    report = compare(run(says(model="small"), REFUND), bare)
    assert report.trajectory_divergence_index == 0
    assert [warning.code for warning in report.warnings] == ["no_arguments"]


def repeats(report):
    both = report.loops_detected, report.identical_call_loops
    return [[(loop["steps"], loop["iterations"]) for loop in loops] for loops in both]


def test_a_call_made_twice_in_a_row_is_listed_but_is_no_loop():
    assert repeats(compare(run(), run(LOOKUP, says("Again"), LOOKUP))) == [[], [(["lookup"], 2)]]


def test_the_reader_of_a_run_chooses_the_rules_and_an_option_overrules_it():
    steps = LOOKUP, REFUND, LOOKUP, REPLY, REPLY
    peers = [[(["reply"], 2)], [(["lookup"], 2), (["reply"], 2)]]
    from_file, built = parse_trace_data(trace_data(*steps)), Run(task="t", steps=steps)
    from_spans_with_no_scope = Run(task="t", steps=steps, peer_rules=False)
    assert repeats(compare(from_file, from_file)) == repeats(compare(built, built)) == peers
    assert repeats(compare(from_spans_with_no_scope, from_spans_with_no_scope)) == [[], []]
    assert repeats(compare_runs(from_file, from_file, Options(peer_rules=False))) == [[], []]
    assert repeats(compare_runs(run(), run(*steps), Options(peer_rules=True))) == peers


def test_loop_detection_can_be_turned_off():
    assert compare(run(), run(*[LOOKUP] * 3)).loops_detected
    assert compare(run(), run(*[LOOKUP] * 3), detect_loops=False).loops_detected == []


def test_recovery_runs_from_a_failure_to_the_first_shared_step():
    report = compare(run(TIMEOUT, REFUND), run(TIMEOUT, call("a"), call("b"), REFUND))
    assert (report.baseline_recovery_steps, report.candidate_recovery_steps, report.recovery_step_ratio) == (
        1,
        3,
        3,
    )


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [(0.01, None, None), (0.01, 0, None), (None, 0.01, None), (0, 0, 0), (0, 0.01, 100), (0.1, 0.11, 10)],
)
def test_a_lost_cost_is_no_saving(before, after, change):
    assert compare(run(cost_usd=before), run(cost_usd=after)).cost_delta_percentage == change


def test_recovery_breaks_ties_as_agent_trajectory_diff_does():
    report = compare(run(LOOKUP, REFUND, REPLY), run(TIMEOUT, LOOKUP, REPLY))
    assert report.candidate_recovery_steps == 2


@given(st.text("abc", max_size=12), st.text("abc", max_size=12))
def test_divergence_is_the_normalised_distance_by_insertion_and_deletion(a, b):
    report = compare(run(*map(call, a)), run(*map(call, b)))
    assert report.trajectory_divergence_index == pytest.approx(Indel.normalized_distance(a, b))
