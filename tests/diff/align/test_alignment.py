import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentdiff.diff import ArgumentRule
from agentdiff.diff.align import MOST_STEPS, Options, align
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Step
from tests.support.traces import (
    LOOKUP,
    REFUND,
    REPLY,
    TENFOLD,
    TIMEOUT,
    call,
    planted_fork,
    run,
    says,
    subagent,
)

DAY_NS = 86_400 * 10**9


def statuses(a, b, **options):
    return [row.status for row in align(a, b, Options(**options)).steps]


def why(a, b, **options):
    fork = align(a, b, Options(**options)).fork_point
    return fork and fork.description


def test_a_tenfold_amount_is_the_fork_with_its_value_before_and_after():
    fork = align(run(LOOKUP, REFUND, REPLY), run(LOOKUP, TENFOLD, REPLY)).fork_point
    assert (fork.step_a, fork.step_b) == (2, 2)
    assert fork.description == "refund is given other arguments: amount: 49.99 → 499.99"
    assert fork.description_without_values == "refund is given other arguments: amount changed"


def test_no_threshold_lets_a_changed_amount_match():
    assert statuses(run(REFUND), run(TENFOLD), match_threshold=0.01, fork_threshold=0) == ["changed"]


def test_a_long_equal_argument_does_not_hide_a_short_changed_one():
    letter = "Dear customer, we are sorry about your parcel. " * 30
    assert "to:" in why(run(call("send", body=letter, to="ana")), run(call("send", body=letter, to="eva")))


@pytest.mark.parametrize(
    ("candidate", "description", "steps"),
    [
        ((LOOKUP, call("delete_account"), REPLY), "refund is replaced by delete_account", (2, 2)),
        ((LOOKUP, REPLY), "refund is left out", (2, 2)),
        ((LOOKUP, call("ask"), REFUND, REPLY), "ask is added", (2, 2)),
        ((LOOKUP, LOOKUP, REFUND, REPLY), "lookup is repeated", (2, 2)),
        ((REFUND, LOOKUP, REPLY), "refund now comes before lookup", (1, 1)),
        ((TIMEOUT, LOOKUP, REFUND, REPLY), "lookup is added, and fails", (1, 1)),
        ((TIMEOUT, REFUND, REPLY), "lookup now fails: timeout", (1, 1)),
        (
            (call("lookup", "void", id=1), REFUND, REPLY),
            'lookup returns something else: "paid" → "void"',
            (1, 1),
        ),
        ((LOOKUP, REFUND), "reply is left out", (3, None)),
    ],
)
def test_the_fork_says_why(candidate, description, steps):
    fork = align(run(LOOKUP, REFUND, REPLY), run(*candidate)).fork_point
    assert (fork.description, (fork.step_a, fork.step_b)) == (description, steps)


def test_similarity_between_the_thresholds_is_changed_and_no_fork():
    a, b = run(says("cheap direct morning flights")), run(says("cheap direct evening flights"))
    assert (statuses(a, b), why(a, b)) == (["changed"], None)
    assert statuses(a, b, match_threshold=0.75) == ["match"]
    assert why(a, b, fork_threshold=0.8)


@pytest.mark.parametrize("thresholds", [(0.9, 0.8), (-1, 0.8), (0.5, 2), (0, 0), (float("nan"), 0.8)])
def test_thresholds_out_of_order_are_refused(thresholds):
    with pytest.raises(AgentdiffError, match="thresholds"):
        Options(fork_threshold=thresholds[0], match_threshold=thresholds[1])


def test_steps_line_up_again_after_many_insertions():
    detour = [call(f"extra_{n}") for n in range(40)]
    assert Counter(statuses(run(LOOKUP, REFUND), run(*detour, LOOKUP, REFUND))) == {"added": 40, "match": 2}


def test_a_shifted_list_of_like_calls_lines_up_on_the_identical_ones():
    pages = [call("get", "ok", table="orders", state="open", page=n) for n in range(3)]
    assert statuses(run(*pages[1:]), run(*pages[:2])) == ["added", "match", "removed"]


def test_a_request_that_only_talks_is_the_fork_only_if_nothing_else_is():
    assert "amount" in why(run(LOOKUP, REFUND), run(says("One moment."), LOOKUP, TENFOLD))
    assert why(run(LOOKUP), run(says("One moment."), LOOKUP)) == "model request (model-1) is added"


def test_another_model_is_a_change_and_no_fork():
    a, b = run(says("Hello", model="small")), run(says("Hello", model="large"))
    assert (statuses(a, b), why(a, b)) == (["changed"], None)


def test_a_final_answer_that_is_no_step_is_compared_too():
    assert "final answer" in why(run(REFUND, output="Refunded 49.99"), run(REFUND, output="Refunded 499.99"))


def test_parallel_calls_have_no_order():
    def searches(*queries, parallel=1):
        return run(says(), *(call("search", query=query, parallel=parallel) for query in queries), says())

    base = searches("weather in Paris", "hotels in Rome", "flights to Oslo")
    for parallel in (1, None):
        other = searches("Rome hotels", "Oslo flights", "Paris weather", parallel=parallel)
        assert statuses(base, other) == statuses(other, base) == ["match"] * 5
    assert why(searches("apples", "pears", parallel=None), searches("pears", "apples", parallel=None))


def test_the_fork_is_found_inside_parallel_subagents_whose_steps_interleave():
    def team(amount, first, second):
        steps = {"billing": call("refund", amount=amount), "mail": call("send", to="ana")}
        results = {"billing": f"Refunded {amount}", "mail": "Sent"}
        return run(
            *(subagent(name, results[name], parallel=1) for name in (first, second)),
            call(steps[second].name, parent=1, **steps[second].arguments),
            call(steps[first].name, parent=0, **steps[first].arguments),
        )

    alignment = align(team(49.99, "billing", "mail"), team(499.99, "mail", "billing"))
    assert [(row.name, row.depth, row.status) for row in alignment.steps] == [
        ("billing", 0, "changed"),
        ("refund", 1, "changed"),
        ("mail", 0, "match"),
        ("send", 1, "match"),
    ]
    assert (alignment.fork_point.index_a, alignment.fork_point.index_b) == (3, 2)


def test_a_call_inside_a_subagent_is_not_the_same_call_outside_it():
    inside = run(subagent("billing"), call("refund", parent=0, amount=49.99))
    assert statuses(run(REFUND), inside) == ["removed", "added", "added"]


def test_nesting_of_any_depth_aligns():
    def deep(amount):
        return run(
            *(subagent("a", parent=n - 1 if n else None) for n in range(1200)),
            call("pay", parent=1199, amount=amount),
        )

    assert align(deep(1), deep(2)).fork_point.index_a == 1200


def test_what_differs_by_construction_is_no_fork():
    def attempt(day, place, fresh):
        receipt = json.dumps({"id": fresh, "created_at": day, "elapsed_ms": day * 7})
        step = call("save", receipt, path=f"{place}/a.txt", due=f"2026-03-{day + 1:02}", request_id=f"r{day}")
        return run(step, workspace=place, start_ns=(20_512 + day) * DAY_NS)

    assert statuses(attempt(1, "/srv/a", "3f9a1c07b2e44d19"), attempt(9, "/srv/b", "77ac01be93d2f5a0")) == [
        "match"
    ]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (True, False),
        (1, True),
        ("NY", "CA"),
        ("New York", "New Jersey"),
        ("2026-03-01T10:00:00", "2026-03-01T15:00:00"),
    ],
)
def test_another_choice_is_a_changed_argument(before, after):
    [row] = align(run(call("book", value=before)), run(call("book", value=after))).steps
    assert [(change.before, change.after) for change in row.changed_arguments] == [(before, after)]


def test_free_text_that_shares_no_word_forks_but_is_no_changed_argument():
    [row] = align(run(call("refund", reason="broken")), run(call("refund", reason="damaged"))).steps
    assert row.forks and not row.changed_arguments


def test_arguments_that_were_not_captured_are_not_changed():
    assert why(run(REFUND), run(Step(kind="tool", name="refund"))) is None


def test_argument_rules_apply():
    a, b = (
        run(call("pay", items=[{"sum": 1.01}], memo="x")),
        run(call("pay", items=[{"sum": 1.02}], memo="y")),
    )
    rules = [ArgumentRule(path="memo", ignore=True), ArgumentRule(tool="pay", path="items[].sum", round=1)]
    assert why(a, b) and statuses(a, b, rules=rules) == ["match"]


def test_runs_past_the_limit_are_refused_unless_they_are_the_same():
    long = [LOOKUP] * (MOST_STEPS + 1)
    assert align(run(*long), run(*long)).fork_point is None
    with pytest.raises(AgentdiffError, match="limit is 10,000"):
        align(run(*long), run(REPLY, *long))


def test_a_planted_fork_is_located_exactly_in_99_of_100_pairs():
    cases = [planted_fork(seed, rounds=6) for seed in range(200)]
    forks = [align(case.base, case.head).fork_point for case in cases]
    found = sum((f.index_a, f.index_b) == (c.index_a, c.index_b) for f, c in zip(forks, cases, strict=True))
    assert found >= 0.99 * len(cases)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)
steps = st.builds(says, st.none() | st.text(max_size=12)) | st.builds(
    call,
    st.sampled_from("ab"),
    st.none() | st.text(max_size=6),
    parallel=st.sampled_from([None, 1]),
    x=values,
)


@given(st.lists(steps, max_size=7), st.lists(steps, max_size=7))
def test_every_step_has_one_row_and_no_run_forks_from_itself(a, b):
    rows = align(run(*a), run(*b)).steps
    assert sorted(row.index_a for row in rows if row.index_a is not None) == list(range(len(a)))
    assert sorted(row.index_b for row in rows if row.index_b is not None) == list(range(len(b)))
    assert why(run(*a), run(*a)) is None
