import json
import re
import uuid
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given, strategies
from msgspec.structs import replace

from agentdiff.capture.proxy.replay.player import Player
from agentdiff.capture.proxy.replay.recording import Recordings, entry_of, may_be_stored
from agentdiff.capture.proxy.replay.volatile import translated
from agentdiff.model.replay import Difference
from agentdiff_collector.redaction import Redaction
from tests.support.model import scripted_model

TOOLS = [{"type": "function", "function": {"name": "open", "description": "Opens a ticket."}}]
WEEK = timedelta(days=7)


def script(request):
    """Opens a ticket, and then repeats what the tool said."""
    return request.body["messages"][-1]["content"] if request.step else [("open", {})]


def converse(agent, result="Opened.", system="Help.", tools=TOOLS, **more):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": "It is broken."}]
    messages.append(reply := agent.chat(messages, tools=tools, **more))
    messages.append({"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": result})
    agent.send(
        "/chat/completions", {"model": "gpt-4o", "messages": messages, "tools": tools, "stream": True, **more}
    ).read()
    return agent.runs()[0].output


@pytest.fixture
def replayed(through):
    """Records one conversation and replays another. Gives its answer, live requests and difference."""

    def replayed(base, head, age=timedelta()):
        with scripted_model(script) as model:
            converse(first := through(model.url), **base)
            entries = [entry_of(call, "run", "/checkouts/base") for call in first.traffic.calls]
            shift = int(age.total_seconds() * 1e9)
            entries = [
                replace(e, request=replace(e.request, time_ns=e.request.time_ns - shift)) for e in entries
            ]
            player = Player(entries, "/checkouts/head")
            answer = converse(second := through(model.url, player=player), **head)
        return answer, len(model.served) - 2, player.first_difference(second.traffic.calls)

    return replayed


def test_ids_dates_and_paths_are_ignored_and_the_response_gets_the_new_ones(replayed):
    def result(side, when):
        ids = f"{uuid.uuid4()}\nticket_a1{uuid.uuid4().hex[:10]} {when.timestamp()}"
        dates = f"{when.isoformat()} on {when:%B %d, %Y}, due 2020-01-05"
        return f"{ids} at {dates}, /checkouts/{side}/a /tmp/tmp{side}_x9z"

    now = datetime.now(UTC)
    new = result("head", now)
    assert replayed({"result": result("base", now - WEEK)}, {"result": new}, age=WEEK) == (new, 0, None)


@pytest.mark.parametrize(
    ("base", "head", "live", "difference"),
    [
        ({}, {"system": "Help more."}, 2, (1, "prompt", None)),
        ({}, {"temperature": 0}, 2, (1, "parameters", "temperature")),
        ({}, {"model": "gpt-4o-mini"}, 2, (1, "model", None)),
        ({}, {"tools": []}, 2, (1, "tool_definition", "open")),
        ({"result": "49.99"}, {"result": "499.99"}, 1, (2, "tool_result", "open")),
        ({"result": "Due 2020-01-05"}, {"result": "Due 2020-01-06"}, 1, (2, "tool_result", "open")),
        ({"result": "Call 4155550123"}, {"result": "Call 4155550124"}, 1, (2, "tool_result", "open")),
        ({"result": "order_3f2a9c1e"}, {"result": "refund_3f2a9c1e"}, 1, (2, "tool_result", "open")),
    ],
)
def test_a_real_difference_goes_live_and_is_named(replayed, base, head, live, difference):
    number, kind, subject = difference
    assert replayed(base, head)[1:] == (live, Difference(request=number, kind=kind, subject=subject))


def test_a_response_is_used_once_and_offline_the_next_request_is_refused_by_name(through):
    ask = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hello"}]}
    with scripted_model(lambda request: "Hi") as model:
        (first := through(model.url)).send("/chat/completions", ask).read()
        first.runs()
        player = Player([entry_of(first.traffic.calls[0], "run", "/w")], "/w", is_offline=True)
        agent = through(model.url, player=player)
        answers = [
            agent.send("/chat/completions", ask),
            agent.send("/chat/completions", ask),
            agent.send("/files", {}),
        ]
    assert [answer.status for answer in answers] == [200, 400, 400] and len(model.served) == 1
    assert "no recorded answer to request 2: no such request was recorded" in answers[1].read().decode()


def test_a_response_that_redaction_would_change_is_not_stored_even_if_a_stream_splits_it(through):
    with scripted_model(script) as model:
        converse(agent := through(model.url), result="Your card is CARD-1234-5678-9012.")

    def stored(*rules):
        redaction = Redaction(rules, fingerprint_key="k" * 16)
        return [may_be_stored(call, entry_of(call, "run", "/w"), redaction) for call in agent.traffic.calls]

    assert "CARD-1234-5678-9012" not in agent.traffic.calls[1].body
    assert stored(r"pattern:CARD-[\d-]{14}") == [True, False]
    assert (stored(), stored("secrets"), stored("content")) == ([True, True], [True, True], [False, False])


def test_a_damaged_recording_is_no_recording(through, tmp_path):
    with scripted_model(script) as model:
        converse(agent := through(model.url))
    recordings = Recordings(tmp_path)
    recordings.save("../a", "1", [entry_of(call, "run", "/w") for call in agent.traffic.calls])
    assert len(recordings.of_ref("../a")) == 2
    [path] = tmp_path.glob("*/*.gz")
    path.write_bytes(path.read_bytes()[:-30])
    assert recordings.of_repeat("../a", "1") == []


@given(strategies.lists(strategies.integers(0, 40), max_size=12))
def test_a_value_is_replaced_wherever_a_stream_splits_it(cuts):
    text, places = "Use old-id-1234 then old-id-1234, once.", [0, *sorted(cuts), None]
    pieces = [text[start:end] for start, end in pairwise(places)]
    body = "".join(
        f"event: delta\ndata: {json.dumps({'index': index, 'text': piece})}\n\n"
        for piece in pieces
        for index in (0, 1)
    )
    events = [
        json.loads(data)
        for data in re.findall("event: delta\ndata: (.*)", translated(body, {"old-id-1234": "N"}))
    ]
    for index in (0, 1):
        assert "".join(each["text"] for each in events if each["index"] == index) == "Use N then N, once."
