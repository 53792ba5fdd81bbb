"""Lost data is in the report, is no change in the agent, and keeps the verdict from green."""

import json
from itertools import count

from agentdiff.diff import compare_cohorts
from agentdiff.model.run import HIDDEN_CALLS, MISSING_PARENT, Cohort
from agentdiff_collector.records import STATUS_ERROR
from tests.runs.assemble.spans import agent, chat, outline, runs, span, the_run, tool

_traces = count(1)
ASKS = {"gen_ai.response.finish_reasons": ["tool_calls"]}


def report(base, head):
    """Each side is a function from a task and a repeat to the spans of a run."""

    def cohort(ref, spans_of):
        spans = [each for task in "abcd" for repeat in range(5) for each in spans_of(task, repeat)]
        return Cohort(ref=ref, runs=runs(*spans))

    return compare_cohorts(cohort("base", base), cohort("head", head))


def assert_only_noted(found, words):
    assert (found.verdict, found.findings) == ("inconclusive", ())
    assert any(words in note.summary and note.forbids_green for note in found.validity)


def whole(task, repeat):
    tags = {"agentdiff.task": task, "agentdiff.passed": True, "agentdiff.repeat": str(repeat)}
    root = agent(attributes=tags, trace=next(_traces))
    wrapper = span("step", 20, 40, parent=root)
    steps = [
        chat(1, 10, ASKS, parent=root),
        tool("refund", 21, 30, parent=wrapper),
        chat(50, 60, parent=root),
    ]
    return [root, wrapper, *steps]


def without(*places, repeats=range(5)):
    def spans_of(task, repeat):
        return [
            each for at, each in enumerate(whole(task, repeat)) if at not in places or repeat not in repeats
        ]

    return spans_of


def test_whole_runs_are_green():
    assert report(whole, whole).verdict == "green"


def test_the_children_of_a_lost_span_stay_in_their_run():
    run = the_run(*without(1)("a", 0))
    assert (outline(run), run.task, run.incomplete) == (["llm", "tool refund", "llm"], "a", (MISSING_PARENT,))
    assert_only_noted(report(whole, without(1)), MISSING_PARENT)


def test_in_a_trace_of_many_cases_they_go_to_the_case_that_was_running():
    experiment = span("experiment", 0, 100)
    cases = [agent("a", at, at + 40, {"agentdiff.task": str(at)}, parent=experiment) for at in (0, 50)]
    first, second = runs(experiment, *cases, tool("refund", 60, 70, parent_span_id="f" * 16))
    assert (outline(first), first.incomplete) == ([], ())
    assert (outline(second), second.incomplete) == (["tool refund"], (MISSING_PARENT,))


def test_runs_that_lose_their_root_are_not_green():
    assert_only_noted(report(whole, without(0, repeats=[0, 1])), MISSING_PARENT)
    assert_only_noted(report(whole, without(0, 1, 2, 4, repeats=[0, 1])), MISSING_PARENT)


def test_runs_that_lose_the_span_that_named_their_task_are_not_green():
    def spans_of(task, lost):
        case = span("test", 0, 100, {"agentdiff.task": task}, trace=next(_traces))
        inner = agent(parent=case)
        return [inner, tool("refund", 1, 2, parent=inner), *([] if lost else [case])]

    found = report(lambda task, _: spans_of(task, False), lambda task, repeat: spans_of(task, repeat < 2))
    assert_only_noted(found, "name no task")


def test_runs_with_no_steps_are_not_green():
    empty = without(1, 2, 3, 4)
    assert_only_noted(report(empty, empty), "No run shows a model request")
    assert_only_noted(report(whole, empty), "as if tracing failed")
    assert_only_noted(report(whole, without(1, 2, 3, 4, repeats=[3])), "as if tracing failed")


def test_calls_that_no_span_shows_are_not_green():
    assert_only_noted(report(without(3), without(3)), HIDDEN_CALLS)
    assert_only_noted(report(whole, without(3)), HIDDEN_CALLS)


def test_a_last_call_that_hands_over_the_answer_hides_nothing():
    root, *rest = whole("a", 0)
    assert the_run(root, *rest, chat(70, 80, ASKS, parent=root)).incomplete == ()


def evaluated(*, broken):
    def spans_of(task, repeat):
        results = {"Polite": {"value": task != "a"}} | ({} if broken else {"Correct": {"value": True}})
        attributes = {"case_name": task, "task_name": "t", "assertions": json.dumps(results)}
        case = span("case", 0, 100, attributes, trace=next(_traces))
        status = STATUS_ERROR if broken else 0
        judge = span("evaluator", 50, 60, {"evaluator_name": "Correct"}, parent=case, status_code=status)
        return [case, chat(1, 10, parent=case), judge]

    return spans_of


def test_an_evaluator_that_raises_leaves_the_outcome_unknown():
    run = the_run(*evaluated(broken=True)("a", 0))
    assert (run.passed, run.broken_scorers, run.failed_checks) == (None, ("Correct",), ("Polite",))
    assert_only_noted(report(evaluated(broken=True), evaluated(broken=True)), "Correct raised an error")
