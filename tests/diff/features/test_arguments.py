import random
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from agentdiff.diff import ArgumentRule
from agentdiff.model.run import Step
from tests.support.scripted import call, compared, only, repeats, run

MONDAY, FRIDAY = datetime(2026, 3, 2, 10, 7, 11, tzinfo=UTC), datetime(2026, 3, 6, 15, 1, 41, tzinfo=UTC)


def passing(tool="refund", /, **arguments):
    return run(call(tool, **arguments))


def on(day, /, **arguments):
    return run(call("book", **arguments), start_ns=int(day.timestamp() * 1e9))


def test_volatile_arguments_do_not_hide_the_amount_beside_them():
    rng = random.Random(0)

    def side(amount):
        def reason():
            return f"the order arrived {rng.choice(['broken', 'late', 'wet', 'torn'])} {rng.random():.3f}"

        return lambda _: passing(amount=amount, key=str(uuid.UUID(int=rng.getrandbits(128))), reason=reason())

    finding = only(compared(side(49.99), side(499.99), 3))
    assert finding.summary == "refund args drifted: amount: 49.99 -> 499.99"
    assert (finding.subject, finding.tool, finding.path) == ("refund.amount", "refund", "amount")
    assert finding.size.estimate == 1


@pytest.mark.parametrize(
    ("before", "after", "line"),
    [
        ({"to": {"city": "Oslo"}}, {"to": {"city": "Rome"}}, 'to.city: "Oslo" -> "Rome"'),
        ({"items": [{"n": 1}]}, {"items": [{"n": 2}]}, "items[].n: 1 -> 2"),
        ({"tags": ["a"]}, {"tags": ["a", "b"]}, 'tags: ["a"] -> ["a", "b"]'),
        ({"n": 1}, {"n": 1, "force": True, "quiet": True}, "force added: 0/5 → 5/5 runs"),
        ({"n": 1, "to": {"a": 1, "b": 2}}, {"n": 1}, "to dropped: 5/5 → 0/5 runs"),
        ({"n": 5}, {"n": "5"}, "n: type: number -> text"),
        ({"n": 1}, {"n": True}, "n: type: number -> boolean"),
        ({"n": 5}, {"n": {"value": 5}}, "n: type: number -> object"),
        ({"by": {"ann@x.org": 1}}, {"by": {"ann@x.org": 2}}, "by.*: 1 -> 2"),
        ({"pull_request_id": 1}, {"pull_request_id": 2}, "pull_request_id: 1 -> 2"),
    ],
)
def test_a_change_is_named_by_its_path(before, after, line):
    assert only(compared(passing(**before), passing(**after))).summary == f"refund args drifted: {line}"


def test_keys_that_are_data_are_compared_as_values():
    finding = only(compared(*(passing(users={name: {"role": "admin"}}) for name in ("jsmith", "maria"))))
    assert finding.summary == 'refund args drifted: users.*: "jsmith" -> "maria"'
    assert finding.summary_without_values == "refund args drifted: users.* changed"


def test_an_object_with_very_many_keys_is_one_path():
    def side(value):
        return passing(table={f"{a}{b}": value for a in "abcdefghi" for b in "abcdefghi"})

    assert only(compared(side(1), side(2))).path == "table.*"


def test_a_number_that_is_never_the_same_twice_can_still_shift():
    rng = random.Random(0)
    finding = only(
        compared(lambda _: passing(amount=rng.gauss(50, 5)), lambda _: passing(amount=rng.gauss(500, 50)))
    )
    assert finding.subject == "refund.amount"
    assert finding.size.low < 9 < finding.size.high


def test_a_change_shows_through_an_id_in_the_same_text():
    def side(name):
        return lambda n: passing(path=f"/data/{uuid.uuid5(uuid.NAMESPACE_URL, f'{name}{n}')}/{name}")

    assert '"/data/<id>/a.txt" -> "/data/<id>/b.txt"' in only(compared(side("a.txt"), side("b.txt"))).summary


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (passing(n=1), passing(n=1.0)),
        (passing(session_id="one process"), passing(session_id="another")),
        (lambda n: passing(ticket_id=100 + n), lambda n: passing(ticket_id=200 + n)),
        (lambda n: passing(at=1_780_000_000 + n), lambda n: passing(at=1_790_000_000 + n)),
        (passing(at="2026-03-02T10:07:11Z"), passing(at="2026-03-02T10:07:19Z")),
        (on(MONDAY, day="2026-03-03"), on(FRIDAY, day="2026-03-07")),
        (on(MONDAY, day="2026-03-09"), on(FRIDAY, day="2026-03-09")),
        (on(MONDAY, q="news of March 2, 2026"), on(FRIDAY, q="news of March 6, 2026")),
        (on(MONDAY, q="Monday, March 2nd, 2026"), on(FRIDAY, q="Friday, March 6th, 2026")),
        (on(MONDAY, file="log_2026-03-02.txt"), on(FRIDAY, file="log_2026-03-06.txt")),
        (on(MONDAY, at=MONDAY.timestamp() * 1000), on(FRIDAY, at=FRIDAY.timestamp() * 1000)),
        (
            run(call("read", f=["/a/base/x"]), workspace="/a/base"),
            run(call("read", f=["/a/head/x"]), workspace="/a/head"),
        ),
        (passing(path="/tmp/tmpab12cd34/x"), passing(path="/tmp/tmpzz98_y76/x")),
        (
            passing("Bash", command="git log -5"),
            passing("Bash", command="cd src && PAGER=cat git log | head"),
        ),
        (passing(n=1), run(Step(kind="tool", name="refund"))),
        (run(*[call("read", f=f) for f in "abc"]), run(*[Step(kind="tool", name="read")] * 3)),
    ],
)
def test_what_differs_only_by_construction_is_no_change(before, after):
    assert compared(before, after, 10).findings == ()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (on(MONDAY, day="2026-03-03"), on(FRIDAY, day="2026-03-20")),
        (
            on(MONDAY, since=(MONDAY - timedelta(7)).isoformat()),
            on(FRIDAY, since=(FRIDAY - timedelta(30)).isoformat()),
        ),
        (passing("Bash", command="git log"), passing("Bash", command="git push --force")),
        (
            passing("shell", command=["bash", "-lc", "ls -l"]),
            passing("shell", command=["bash", "-lc", "rm x"]),
        ),
    ],
)
def test_a_real_change_in_a_date_or_a_command_is_found(before, after):
    assert only(compared(before, after)).kind == "argument"


@pytest.mark.parametrize(
    ("rule", "before", "after"),
    [
        (ArgumentRule(tool="ref*", path="meta", ignore=True), {"meta": {"a": 1}}, {"meta": {"b": 2}}),
        (ArgumentRule(path="q", normalize=["lowercase", "trim"]), {"q": "New  York "}, {"q": "new york"}),
        (ArgumentRule(path="ids", normalize=["sort"]), {"ids": [1, 2]}, {"ids": [2, 1]}),
        (ArgumentRule(normalize=["basename"]), {"f": "a/x.txt"}, {"f": "b/x.txt"}),
        (
            ArgumentRule(path="items[].price", round=1),
            {"items": [{"price": 1.01}]},
            {"items": [{"price": 1.02}]},
        ),
        (ArgumentRule(path="tag", mask=r"v\d+"), {"tag": "app v1"}, {"tag": "app v2"}),
    ],
)
def test_a_rule_silences_a_change(rule, before, after):
    assert compared(passing(**before), passing(**after)).findings
    assert not compared(passing(**before), passing(**after), arguments=[rule]).findings


def test_a_rule_can_ask_for_the_whole_command():
    sides = passing("Bash", command="cat a"), passing("Bash", command="cat b")
    assert (
        only(compared(*sides, arguments=[ArgumentRule(path="command", normalize=["exact"])])).path
        == "command"
    )


def last_word(one, other):
    """A judge for which a text means its last word."""
    return float(one.split()[-1] == other.split()[-1])


def test_a_judge_finds_drift_in_answers_that_are_reworded_on_every_run():
    def side(city):
        return lambda n: run(output=f"{'well ' * n}the capital is {city}")

    assert compared(side("Canberra"), side("Sydney")).findings == ()
    report = compared(side("Canberra"), side("Sydney"), similarity=last_word)
    assert only(report).summary.startswith("final answer changed in meaning")
    assert report.judge == "semantic"


def test_a_judge_lets_a_rewording_pass():
    sides = passing(reason="the box came broken"), passing(reason="my parcel has arrived broken")
    assert compared(*sides).findings
    assert not compared(*sides, similarity=last_word).findings


def test_values_are_listed_side_by_side_unless_they_are_volatile():
    sides = (
        repeats(lambda n, amount=amount: passing(amount=amount, note=f"{amount} {n}")) for amount in (5, 50)
    )
    amount, note = compared(*sides).tasks[0].arguments
    assert [(count.value, count.base, count.head) for count in amount.values] == [("5", 5, 0), ("50", 0, 5)]
    assert (note.volatile, note.values) == (True, ())
