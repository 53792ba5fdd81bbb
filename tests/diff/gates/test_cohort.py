import pytest
from msgspec.structs import replace

from agentdiff.diff import Budgets, Note
from agentdiff.diff.gates.cohort import GATES, judge
from agentdiff.model.errors import AgentdiffError
from tests.support.scripted import call, compared, only, repeats, run

GOOD = run(
    call("a", n=1), passed=True, scores={"tone": 0.8}, cost_usd=0.1, input_tokens=1000, output_tokens=100
)


def failing(report):
    return [
        check.gate
        for check in judge(report, [gate for gate in GATES if gate != "cost-regression"]).checks
        if check.status == "failed"
    ]


@pytest.mark.parametrize(
    ("change", "gates"),
    [
        ({}, []),
        ({"passed": False}, ["eval-regression"]),
        ({"scores": {"tone": 0.4}}, ["score-regression"]),
        ({"cost_usd": 0.13}, ["performance-regression"]),
        ({"cost_usd": 0.125}, []),
        ({"output_tokens": 201}, ["performance-regression"]),
        ({"input_tokens": 3000, "cache_read_tokens": 2000}, []),
        ({"steps": [call("a", n=2)]}, ["behavioral-drift"]),
        ({"passed": False, "scores": {}}, ["comparison-validity"]),
    ],
)
def test_each_change_fails_its_own_gate(change, gates):
    assert failing(compared(GOOD, replace(GOOD, **change))) == gates


def test_an_improvement_fails_no_gate():
    worse = replace(GOOD, passed=False, scores={"tone": 0.1}, cost_usd=1, steps=[call("a", n=1)] * 4)
    report = compared(worse, GOOD)
    assert (report.verdict, failing(report)) == ("yellow", [])


def test_noise_over_a_budget_fails_no_gate():
    sides = ([replace(GOOD, cost_usd=cost) for cost in costs] for costs in ([1, 1, 1, 4, 4], [1, 1, 4, 4, 4]))
    report = compared(*sides)
    assert (report.budgets[0].status, report.budgets[0].increase_pct, failing(report)) == ("noise", 300, [])


def test_a_budget_tighter_than_the_usual_margin_is_enforced():
    sides = (lambda n, cost=cost: replace(GOOD, cost_usd=cost + n / 1e4) for cost in (0.1, 0.105))
    assert failing(compared(*sides, 8, budgets=Budgets(max_cost_increase_pct=2))) == [
        "performance-regression"
    ]


def test_short_forms_and_exit_statuses():
    drifted, red = compared(GOOD, replace(GOOD, steps=())), compared(GOOD, replace(GOOD, passed=False))
    assert [judge(drifted, gates).exit_status for gates in (None, "regression", "drift", "never")] == [
        0,
        0,
        1,
        0,
    ]
    assert [judge(red, gates).exit_status for gates in (None, "regression", "drift", "never")] == [1, 1, 1, 0]


def test_a_gate_with_nothing_to_judge_exits_3_only_if_it_was_asked_for():
    report = compared(run(call("a")), run(call("a")))
    assert (judge(report).exit_status, judge(report).checks[0].status) == (0, "nothing_to_judge")
    for gate in ("eval-regression", "score-regression", "performance-regression"):
        assert judge(report, gate).exit_status == 3
    assert judge(report, "drift").exit_status == 0


def test_an_agent_that_always_crashes_does_not_pass_the_default_gate():
    crash = run(error="no key", passed=False)
    assert judge(compared(crash, crash)).checks[0].status == "nothing_to_judge"


def test_a_suspected_change_fails_only_the_inconclusive_gate():
    assert failing(compared(GOOD, replace(GOOD, passed=False), 2)) == ["inconclusive"]


def test_a_confounded_fall_does_not_fail_the_default_gate():
    note = Note(kind="evaluator", summary="evals/ differs.", confounds=True)
    assert judge(compared(GOOD, replace(GOOD, passed=False), notes=[note])).exit_status == 0


@pytest.mark.parametrize(
    ("text", "message"), [("drfit", "Did you mean 'drift'"), ("", "Choose"), ("never,drift", "combined")]
)
def test_a_bad_list_of_gates_is_refused(text, message):
    with pytest.raises(AgentdiffError, match=message):
        judge(compared(GOOD, GOOD), text)


def test_a_negative_budget_is_refused():
    with pytest.raises(AgentdiffError, match="--max-cost-increase-pct"):
        Budgets(max_cost_increase_pct=-1)


def test_an_accepted_change_still_shows_but_neither_it_nor_its_cost_gates():
    head = replace(GOOD, steps=[*GOOD.steps, call("verify")], cost_usd=0.2)
    before = compared(GOOD, head)
    assert failing(before) == ["performance-regression", "behavioral-drift"]
    after = compared(GOOD, head, accepted={only(before).id: "intended"})
    assert (only(after).accepted, after.verdict, failing(after)) == ("intended", "green", [])
    assert ["is broad" in note.summary for note in after.validity] == [True]


def test_accepting_a_change_does_not_accept_its_opposite_and_a_stale_entry_is_noted():
    more = replace(GOOD, steps=[*GOOD.steps, call("verify")])
    report = compared(more, GOOD, accepted={only(compared(GOOD, more)).id: "intended"})
    assert (only(report).accepted, report.validity[0].kind) == (None, "accepted")


def test_a_quarantined_task_shows_and_counts_toward_nothing():
    others = [r for n in range(5) for r in repeats(replace(GOOD, task=f"t{n}"), 10)]
    sides = [*others, *repeats(GOOD, 10)], [*others, *repeats(replace(GOOD, passed=False, cost_usd=5), 10)]
    assert compared(*sides).verdict == "red"
    report = compared(*sides, quarantined={"ref*": "vendor is down"})
    assert {(finding.task, finding.quarantined) for finding in report.findings} == {
        ("refund", "vendor is down")
    }
    assert (report.verdict, failing(report)) == ("green", [])


@pytest.mark.parametrize(
    ("released_id", "users"), [("f89a515828", {"maria": "a"}), ("f90af8a416", {"jsmith": "b"})]
)
def test_an_id_from_when_paths_spelled_out_keys_still_waives_its_change(released_id, users):
    def sets(roles):
        return run(call("update", users={name: {"role": role} for name, role in roles.items()}), task="t")

    report = compared(sets({"jsmith": "a"}), sets(users), accepted={released_id: "intended"})
    assert only(report).accepted == "intended"
