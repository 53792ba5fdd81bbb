import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentdiff_collector.errors import CollectorError
from agentdiff_collector.records import Event, Link, Log, Origin
from agentdiff_collector.redaction import Redaction
from tests.support.collector import span

# Put together here, so that no scanner takes this file for a leak.
OPENAI_KEY = "sk-" + "proj-Ab3" * 5
SECRETS = [
    OPENAI_KEY,
    "AKIA" + "Q7" * 8,
    "ghp_" + "a1B" * 12,
    "xoxb-" + "1234567890-abc",
    "AIza" + "x" * 35,
    "SG." + "a" * 22 + "." + "b" * 43,
    "glpat-" + "a1B" * 8,
    "https://hooks.slack.com/" + "services/T01/B02/abc123",
    "eyJ" + "hbGciOiJIUz.eyJzdWIiOiIx.c2ln",
    "-----BEGIN RSA PRIVATE" + " KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----",
]


def scrubbed(value, *rules):
    return Redaction(rules).apply([span(attributes={"a": value})])[0].attributes["a"]


@pytest.mark.parametrize("secret", SECRETS)
def test_common_secrets_are_found_by_their_shape(secret):
    assert scrubbed(f"use {secret} now", "secrets") == "use [REDACTED] now"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("postgres://app:hunter22@db/shop", "postgres://app:[REDACTED]@db/shop"),
        ("curl -H 'Authorization: Bearer abcdefgh12345678'", "curl -H 'Authorization: Bearer [REDACTED]'"),
        ("GET /?api_key=abcdef123&page=2", "GET /?api_key=[REDACTED]&page=2"),
        ("DB_PASSWORD='hunter22' make", "DB_PASSWORD='[REDACTED]' make"),
        ("db:\n  password: hunter22\n  port: 5", "db:\n  password: [REDACTED]\n  port: 5"),
        ('API_KEY = "two words"', 'API_KEY = "[REDACTED]"'),
        ("curl -H 'X-API-Key: hunter22' localhost", "curl -H 'X-API-Key: [REDACTED]' localhost"),
        ("aws_secret_access_key = hunter22", "aws_secret_access_key = [REDACTED]"),
        ("login --password hunter22 -v", "login --password [REDACTED] -v"),
        (
            '{"GITHUB_TOKEN": "a", "aToken": "b"}',
            '{"GITHUB_TOKEN": "[REDACTED]", "aToken": "[REDACTED]"}',
        ),
    ],
)
def test_only_the_secret_part_of_a_credential_goes(text, kept):
    assert scrubbed(text, "secrets") == kept


def test_ordinary_attributes_are_left_exactly_as_they_were():
    attributes = {
        "gen_ai.usage.input_tokens": 25,
        "llm.token_count.prompt": 3,
        "gen_ai.request.max_tokens": 100,
        "gen_ai.server.time_to_first_token": 0.2,
        "next_page_token": "abcdef123456",
        "text": "a risk-free-and-long-hyphenated-phrase, with a token of thanks",
        "json": '{ "b":  [1.0, "é"] }',
    }
    assert Redaction(["secrets"]).apply([span(attributes=dict(attributes))])[0].attributes == attributes


def test_a_secret_goes_from_every_part_of_a_record():
    def holder():
        return {"text": OPENAI_KEY, "deep": [{"raw": OPENAI_KEY.encode()}], OPENAI_KEY: 1}

    origin = Origin(resource=holder(), scope_attributes=holder())
    records = [
        span(
            origin=origin,
            name=f"GET {OPENAI_KEY}",
            status_message=OPENAI_KEY,
            trace_state=f"k={OPENAI_KEY}",
            attributes=holder(),
            events=[Event(name=OPENAI_KEY, attributes=holder())],
            links=[Link(trace_id="", span_id="", attributes=holder())],
        ),
        Log(origin=origin, event_name=OPENAI_KEY, body=holder(), attributes=holder()),
    ]
    assert "Ab3" not in repr(Redaction(["secrets"]).apply(records))


def test_a_key_rule_matches_a_whole_name_or_its_last_part_in_any_case():
    attributes = {"user.Email": "a", "email": "b", "email_count": 2, "card.number": 4111}
    (record,) = Redaction(["key:email,key:card.*"]).apply([span(attributes=attributes)])
    assert record.attributes == dict.fromkeys(attributes, "[REDACTED]") | {"email_count": 2}


def test_a_key_is_found_in_json_inside_json_which_stays_json():
    arguments = json.dumps({"to": {"email": ["ann@example.invalid"]}, "amount": 5})
    (message,) = json.loads(scrubbed(json.dumps([{"arguments": arguments}]), "key:email"))
    assert json.loads(message["arguments"]) == {"to": {"email": "[REDACTED]"}, "amount": 5}


@pytest.mark.parametrize(
    "text",
    [
        "{'password': 'hunter2', 'ok': True}",
        '{"password": "hunter2", "cut": "sho',
        '[{"arguments": "{\\"password\\": \\"hunter2',
        'called with {"password": {"old": "hunter2"}}',
        json.dumps(json.dumps({"password": "hunter2"})),
    ],
)
def test_a_key_is_found_in_a_repr_in_cut_json_and_in_prose(text):
    assert "hunter2" not in scrubbed(text, "secrets")


def test_a_pattern_sees_through_json_escapes_and_into_numbers():
    text = json.dumps({"name": "Zoë", "card": 4111111111111111})
    assert json.loads(scrubbed(text, "pattern:Zoë", r"pattern:\d{13,16}")) == dict.fromkeys(
        ["name", "card"], "[REDACTED]"
    )


@given(st.text(), st.text(), st.integers(0, 3))
def test_a_secret_never_survives_any_text_around_it_or_any_quoting(before, after, layers):
    value = f"{before}\n{OPENAI_KEY} {after}"
    for _ in range(layers):
        value = json.dumps({"content": value})
    assert OPENAI_KEY not in scrubbed(value, "secrets") + scrubbed(value[:-1], "secrets")


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("secret", "unknown rule 'secret'"),
        ("key:", "unknown rule"),
        ("pattern:(", "not a regular expression"),
        ("pattern:a*", "matches empty text"),
        ("content", "AGENTDIFF_FINGERPRINT_KEY"),
    ],
)
def test_a_bad_rule_is_refused_with_its_cause(rule, cause):
    with pytest.raises(CollectorError, match=cause):
        Redaction([rule])


def test_a_log_loses_its_secrets_and_keeps_its_other_lines():
    log = f"sent {{'password': 'hunter2'}} twice\n{SECRETS[-1]}\nRuntimeError: 401 for {OPENAI_KEY}\n"
    assert Redaction().log(log) == log
    kept = "sent {'password': [REDACTED]\n[REDACTED]\nRuntimeError: 401 for [REDACTED]\n"
    assert Redaction(["secrets"]).log(log) == kept
    assert "401" not in Redaction(["content"], fingerprint_key="k" * 16).log(log)
