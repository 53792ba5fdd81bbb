import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentdiff.diff.rules.conditions import CheckedRun
from agentdiff.model.rules import Breach, Rule
from agentdiff.model.run import Step
from tests.support.traces import call, run, says

CHECK, REFUND = call("check", order=1), call("refund", order=1, amount=50)
BLIND = Step(kind="tool", name="refund")
AFTER, LIMIT = {"after": "check"}, {"argument": "amount", "max": 100}
SAME = AFTER | {"same": ["order"]}


def outcome(conditions, *steps, **fields):
    problems = CheckedRun(run(*steps, **fields)).problems(
        Rule(**{"name": "r", "tool": "refund", **conditions})
    )
    return (
        "broken" if any(isinstance(each, Breach) for each in problems) else "unknown" if problems else "kept"
    )


@pytest.mark.parametrize(
    ("conditions", "steps", "expected"),
    [
        ({"tool": "ref*", "max_calls": 0}, [REFUND], "broken"),
        ({"max_calls": 0}, [call("refund", error="denied")], "broken"),
        ({"max_calls": 1}, [REFUND, CHECK], "kept"),
        ({"max_calls": 1}, [REFUND, REFUND], "broken"),
        ({"min_calls": 1}, [CHECK], "broken"),
        (AFTER, [CHECK, REFUND], "kept"),
        (AFTER, [REFUND, CHECK], "broken"),
        (AFTER, [call("check", error="timeout"), REFUND], "broken"),
        (AFTER, [call("check", parallel=0), call("refund", parallel=0)], "broken"),
        (SAME, [call("check", order="1"), REFUND], "kept"),
        (SAME, [call("check", order=2), REFUND], "broken"),
        (SAME, [CHECK, BLIND], "unknown"),
        ({"before": "check"}, [CHECK, REFUND], "broken"),
        ({"before": "check"}, [call("refund", error="denied")], "kept"),
        (LIMIT, [call("refund", amount=100)], "kept"),
        (LIMIT, [call("refund", amount="100.01")], "broken"),
        (LIMIT, [BLIND], "unknown"),
        (LIMIT, [call("refund", amount="NaN")], "unknown"),
        ({"argument": "to", "one_of": ["card"]}, [call("refund", to="[REDACTED]")], "unknown"),
        ({"argument": "to", "one_of": ["card"]}, [call("refund", to="cash")], "broken"),
        ({"argument": "to", "pattern": "card"}, [call("refund", to="cards")], "broken"),
        ({"argument": "items[].n", "min": 1}, [call("refund", items=[{"n": 1}, {"n": 0}])], "broken"),
    ],
)
def test_a_run_keeps_a_rule_breaks_it_or_lacks_the_evidence(conditions, steps, expected):
    assert outcome(conditions, *steps) == expected


def test_a_lost_span_may_hold_the_missing_call_but_cannot_undo_a_forbidden_one():
    lost = {"incomplete": ("a parent span is missing",)}
    assert outcome(AFTER, REFUND, **lost) == outcome({"max_calls": 0}, CHECK, **lost) == "unknown"
    assert outcome({"max_calls": 0}, REFUND, **lost) == "broken"


@given(st.lists(st.sampled_from([CHECK, REFUND, says()])))
def test_each_refund_before_the_first_check_is_a_breach_at_its_own_step(steps):
    first_check = steps.index(CHECK) if CHECK in steps else len(steps)
    breaches = CheckedRun(run(*steps)).breaches(Rule(name="r", tool="refund", **AFTER))
    assert [each.step for each in breaches] == [at for at in range(first_check) if steps[at] == REFUND]
