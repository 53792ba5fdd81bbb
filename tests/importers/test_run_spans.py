from agentdiff.importers.run_spans import records_of_run
from agentdiff.runs.scan import runs_from_records
from tests.support.traces import TIMEOUT, call, run, says, subagent


def outline(one):
    steps = [
        (s.kind, s.name, s.arguments, s.output, s.error, s.parent, s.parallel is None) for s in one.steps
    ]
    totals = (one.input_tokens, one.output_tokens, one.cost_usd, one.duration_ms)
    return (
        steps,
        totals,
        (one.task, one.ref, one.agent, one.prompt, one.output, one.passed, one.scores, one.measures),
    )


def test_the_spans_of_a_run_assemble_back_to_it():
    original = run(
        says("Looking"),
        call("a", "A", parallel=1, n=1),
        call("b", "B", parallel=1),
        says(),
        subagent("billing"),
        says(parent=4),
        call("refund", parent=4, amount=49.99),
        says(),
        TIMEOUT,
        says("Done"),
        ref="v1",
        agent="support",
        prompt="Refund me",
        output="Done",
        passed=False,
        scores={"tone": 0.5},
        measures={"lines_added": 3},
        input_tokens=900,
        output_tokens=80,
        cost_usd=0.25,
        duration_ms=1200,
    )
    [assembled] = runs_from_records(records_of_run(original))
    assert outline(assembled) == outline(original)


def test_totals_survive_in_a_run_with_no_requests():
    [assembled] = runs_from_records(records_of_run(run(call("a"), input_tokens=900, cost_usd=0.25)))
    assert (assembled.input_tokens, assembled.cost_usd) == (900, 0.25)
