import json

import msgspec
import pytest
from msgspec import inspect

from agentdiff import compare, diff_traces
from agentdiff.runs.scan import runs_from_records
from agentdiff_collector.normalize import FACTS_KEY, Facts
from agentdiff_collector.records import Event, Log, Origin
from agentdiff_collector.redaction import Redaction
from tests.support.collector import serialized, span

KEY = "0123456789abcdef"


def fingerprinted(records, key=KEY):
    return Redaction(["content"], fingerprint_key=key).apply(records)


def call(arguments, workspace="/w"):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "issue_refund",
        "gen_ai.tool.call.arguments": json.dumps(arguments),
    }
    resource = {"vcs.ref.head.revision": "abc", "agentdiff.workspace": workspace}
    return span(origin=Origin(resource=resource), attributes=attributes)


def arguments_of(record, key=KEY):
    (run,) = runs_from_records(fingerprinted([record], key))
    assert (run.ref, run.steps[0].name) == ("abc", "issue_refund")
    return run.steps[0].arguments


def test_each_argument_has_a_fingerprint_of_its_own():
    before = arguments_of(call({"order": {"id": "A-100"}, "amount": 49.99, "count": 2}))
    after = arguments_of(call({"order": {"id": "A-100"}, "amount": 499.99, "count": 2.0}))
    assert [key for key in before if before[key] != after[key]] == ["amount"]
    assert before["order"]["id"].startswith("fp:")


def test_without_the_key_a_fingerprint_cannot_be_matched():
    assert arguments_of(call({"amount": 5})) != arguments_of(call({"amount": 5}), key=KEY[::-1])


@pytest.mark.parametrize(
    ("key", "subjects", "verdict"),
    [(KEY, ["issue_refund.amount"], "yellow"), (KEY[::-1], [], "inconclusive"), (None, [], "inconclusive")],
)
def test_values_are_compared_only_under_one_key(key, subjects, verdict):
    def side(amount, key):
        records = [call({"order": "A-100", "amount": amount})]
        return runs_from_records(fingerprinted(records, key) if key else records) * 5

    report = compare(side(5, KEY), side(50, key))

    assert ([finding.subject for finding in report.findings], report.verdict) == (subjects, verdict)
    assert ("redaction" in [note.kind for note in report.validity]) == (key != KEY)


@pytest.mark.parametrize(
    ("key", "flags", "status"),
    [
        (KEY, ["--fail-on-regression"], 0),
        (KEY, ["--exit-code"], 0),
        (KEY[::-1], ["--fail-on-regression"], 3),
        (KEY[::-1], ["--exit-code"], 3),
        (KEY[::-1], ["--fail-on-regression", "--allow-changed-arguments"], 0),
        (None, ["--fail-on-regression"], 3),
    ],
)
def test_one_call_under_two_keys_is_no_fork_and_no_pass(cli, tmp_path, key, flags, status):
    for name, own in (("a.pb", KEY), ("b.pb", key)):
        records = [call({"order": "A-100", "amount": 5})]
        (tmp_path / name).write_bytes(serialized(*(fingerprinted(records, own) if own else records)))

    result = cli("diff", "a.pb", "b.pb", *flags)

    assert result.returncode == status
    assert ("fingerprint key" in result.stdout) == (key != KEY)
    assert diff_traces(tmp_path / "a.pb", tmp_path / "b.pb").fork_point is None


def test_a_workspace_or_a_date_is_no_difference():
    monday = arguments_of(call({"path": "/w/base/a.txt", "day": "2025-03-03"}, "/w/base"))
    assert monday == arguments_of(call({"path": "/w/head/a.txt", "day": "2025-03-04"}, "/w/head"))


def test_content_in_places_that_no_dialect_knows_is_not_kept():
    origin = Origin(resource={"process.command_line": "private"}, scope_attributes={"a": "private"})
    records = [
        span(
            origin=origin,
            name="GET /private",
            status_code=2,
            status_message="private",
            attributes={"unheard.of": ["private"], "account": 987654321},
            events=[Event(name="private", attributes={"a": "private"})],
        ),
        Log(origin=origin, body={"private": "private"}),
        call({"private@example.invalid": ["private", 987654321]}, "/private"),
    ]
    kept = repr(fingerprinted(records))
    assert "private" not in kept and "987654321" not in kept


def test_fingerprinting_twice_changes_nothing():
    assert fingerprinted(fingerprinted([call({"amount": 5})])) == fingerprinted([call({"amount": 5})])


def filled(kind):
    """A value of a msgspec type in which every field is set."""
    match kind:
        case inspect.StructType():
            return kind.cls(**{each.name: filled(each.type) for each in kind.fields})
        case inspect.UnionType():
            return filled(next(each for each in kind.types if not isinstance(each, inspect.NoneType)))
        case inspect.LiteralType():
            return kind.values[0]
        case inspect.VarTupleType():
            return (filled(kind.item_type),)
        case inspect.TupleType():
            return tuple(map(filled, kind.item_types))
        case inspect.DictType():
            return {"key": filled(kind.value_type)}
    return {inspect.BoolType: True, inspect.IntType: 1, inspect.FloatType: 1.5}.get(type(kind), "text")


def test_facts_with_every_field_set_can_be_read_back(monkeypatch):
    facts = filled(inspect.type_info(Facts))
    monkeypatch.setattr("agentdiff_collector.redaction.fingerprints.facts_of", lambda _: facts)
    [record] = fingerprinted([span()])
    stored = msgspec.json.decode(record.attributes[FACTS_KEY], type=Facts)
    assert (stored.finish_reason, stored.usage) == (facts.finish_reason, facts.usage)
    assert stored.output != facts.output
