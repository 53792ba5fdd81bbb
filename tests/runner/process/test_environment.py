from pathlib import Path

from hypothesis import given, strategies
from opentelemetry.sdk.resources import OTELResourceDetector
from opentelemetry.util.re import parse_env_headers

from agentdiff.runner.process.environment import child_environment, resource_attributes

ENDPOINT = "http://127.0.0.1:1"


def environment(ref="abc", **inherited):
    return child_environment(ENDPOINT, ref=ref, repeat="1", workspace=Path("/a b,c=d"), inherited=inherited)


def test_the_users_own_attributes_and_headers_are_kept(monkeypatch):
    env = environment(
        OTEL_RESOURCE_ATTRIBUTES="team=a%20b, agentdiff.repeat=old,",
        OTEL_EXPORTER_OTLP_HEADERS="x-agentdiff-task=t",
    )
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", env["OTEL_RESOURCE_ATTRIBUTES"])
    tags = {"agentdiff.ref": "abc", "agentdiff.repeat": "1", "agentdiff.workspace": "/a b,c=d"}
    assert OTELResourceDetector().detect().attributes == {"team": "a b", **tags}
    headers = parse_env_headers(env["OTEL_EXPORTER_OTLP_HEADERS"])
    assert (headers["x-agentdiff-task"], headers["x-agentdiff-ref"]) == ("t", "abc")


def test_settings_that_would_lose_spans_are_overridden():
    env = environment(
        OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="https://vendor.invalid/v1/traces",
        OTEL_EXPORTER_OTLP_TRACES_HEADERS="key=1",
        OTEL_TRACES_SAMPLER="traceidratio",
        OTEL_TRACES_EXPORTER="console",
        OTEL_LOGS_EXPORTER="none",
        OTEL_SDK_DISABLED="true",
    )
    assert env["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] == f"{ENDPOINT}/v1/traces"
    assert "x-agentdiff-ref=abc" in env["OTEL_EXPORTER_OTLP_TRACES_HEADERS"]
    assert (env["OTEL_TRACES_EXPORTER"], env["OTEL_LOGS_EXPORTER"]) == ("console,otlp", "otlp")
    assert (env["OTEL_TRACES_SAMPLER"], env.get("OTEL_SDK_DISABLED")) == ("always_on", None)


def test_content_is_captured_unless_the_user_has_said_otherwise():
    switch = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
    assert environment()[switch] == "true"
    assert environment(OTEL_SEMCONV_STABILITY_OPT_IN="gen_ai_latest_experimental")[switch] == "SPAN_ONLY"
    assert environment(**{switch: "false"})[switch] == "false"


@given(strategies.text(strategies.characters(codec="utf-8"), min_size=1))
def test_any_ref_stays_one_attribute(ref):
    assert resource_attributes(environment(ref))["agentdiff.ref"] == ref
