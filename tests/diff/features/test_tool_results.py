import json

import pytest

from agentdiff.diff.privacy import without_values
from agentdiff.model.run import Step
from agentdiff.model.summaries import answers_with_error
from agentdiff_collector.normalize import clip
from tests.support.scripted import compared, only, run


def answers(name, result, **arguments):
    output = result if isinstance(result, str) else json.dumps(result)
    return Step(kind="tool", name=name, arguments=arguments, output=clip(output))


def looking_up(result):
    return lambda number: run(answers("lookup", result, id="A-1", request_id=f"{number}{id(result)}"))


@pytest.mark.parametrize(
    ("before", "after", "subject", "summary"),
    [
        ({"total": 15.25}, {"total": 1525}, "lookup.total", "lookup result changed: total: 15.25 -> 1525"),
        (
            {"total": 15},
            {"total": "15"},
            "lookup.total",
            "lookup result changed: total: type: number -> text",
        ),
        ({"a": 1, "b": 2}, {"a": 1}, "lookup.b", "lookup result changed: b dropped: 3/3 → 0/3 runs"),
        ("In stock", "Sold out", "lookup", 'lookup result changed: "In stock" -> "Sold out"'),
        ("In stock", "Connection timed out", "lookup", "lookup answers with an error in its text more often"),
    ],
)
def test_the_same_call_with_another_result_is_one_finding(before, after, subject, summary):
    found = only(compared(looking_up(before), looking_up(after), 3))
    assert (found.kind, found.subject) == ("result", subject)
    assert found.summary.startswith(summary)


def test_another_unit_shows_across_tasks_with_one_run_each():
    base, head = (
        [
            run(answers("lookup", {"total": (task + 1.5) * unit}, id=task), task=str(task))
            for task in range(20)
        ]
        for unit in (1, 100)
    )
    assert only(compared(base, head)).subject == "lookup.total"


def test_another_call_is_no_change_in_the_tool():
    base, head = (
        run(answers("lookup", result, id=key)) for key, result in (("A-1", {"x": 1}), ("A-2", {"x": 2}))
    )
    assert only(compared(base, head)).kind == "argument"


def test_a_result_that_follows_from_an_earlier_action_is_no_change_in_the_tool():
    base = run(answers("reboot", "Done"), answers("check_status", "Online"))
    assert only(compared(base, run(answers("check_status", "Offline")))).subject == "reboot"


def test_clocks_and_ids_in_a_result_are_no_change():
    def at(hour):
        return lambda n: run(
            answers("lookup", {"elapsed_ms": hour, "at": f"2026-01-01T{hour}:0{n}:00Z", "ok": 1})
        )

    assert compared(at(10), at(20)).findings == ()


def test_a_result_that_grows_past_what_is_stored_has_no_new_type():
    found = only(compared(looking_up({"text": "a"}), looking_up({"text": "a" * 3000})))
    assert "type" not in found.summary


def test_a_posted_report_has_no_value_or_data_key_of_a_result():
    base, head = (looking_up({"users": {"alice": value, "bob": "x"}}) for value in ("secret", "private"))
    posted = repr(without_values(compared(base, head)))
    assert "lookup.users.*" in posted
    assert not any(word in posted for word in ("alice", "secret", "private'", 'private"'))


def test_every_run_of_a_large_cohort_is_read():
    def side(unit):
        totals = [
            (task, unit if task == 7 and repeat >= 300 else 1) for repeat in range(400) for task in range(10)
        ]
        return [run(answers("lookup", {"total": total}), task=str(task)) for task, total in totals]

    found = only(compared(side(1), side(100)))
    assert (found.task, found.subject) == ("7", "lookup.total")
    assert found.before.runs == found.after.runs == 400
    assert "100/400" in found.summary


def test_a_call_made_twice_is_compared_by_its_turn():
    def polling(last):
        return run(answers("get_status", "pending", job=1), answers("get_status", last, job=1))

    assert compared(polling("done"), polling("done")).findings == ()
    assert only(compared(polling("done"), polling("stuck"))).subject == "get_status"


def test_the_order_of_earlier_changes_does_not_hide_a_result():
    first, second = answers("pay", "ok", id=1), answers("pay", "ok", id=2)
    base = run(first, second, answers("get_balance", "5"))
    head = run(second, first, first, answers("get_balance", "7"))
    assert "get_balance" in [part.subject for found in compared(base, head).findings for part in found.parts]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Error: no such order", True),
        ("The order was not found.", True),
        ("503 service down", True),
        ("Here is the log.\nfile not found", False),
        ("word " * 20 + "not found", False),
        ('{"error": "not found"}', False),
        ("", False),
    ],
)
def test_only_the_opening_of_a_result_makes_it_an_error(text, expected):
    assert answers_with_error(answers("lookup", text)) is expected
