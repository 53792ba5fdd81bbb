from datetime import UTC, datetime

import genai_prices
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Run, Step
from agentdiff.model.settings import Rates
from agentdiff.project.config.file import read_config
from agentdiff.project.config.prices import read_prices
from agentdiff.runs.prices import priced

ARN = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2c3d4e5f6"


def request(name="gpt-4o-mini", **fields):
    return Step(kind="llm", name=name, **{"input_tokens": 1_000_000, "output_tokens": 0} | fields)


def cost(*steps, overrides=None):
    return priced([Run(task="t", steps=steps)], overrides or {})[0].cost_usd


@given(
    st.sampled_from(["gpt-4o-mini", "o3", "claude-sonnet-4-5", "gemini-2.5-pro", "deepseek-chat"]),
    st.tuples(*[st.integers(0, 150_000)] * 4),
    st.integers(1_735_000_000, 1_800_000_000),
)
def test_a_price_equals_the_librarys_at_any_size_date_and_hour(model, counts, second):
    fresh, read, written, output = counts
    usage = {
        "input_tokens": fresh + read + written,
        "cache_read_tokens": read,
        "cache_write_tokens": written,
        "output_tokens": output,
    }
    when = datetime.fromtimestamp(second, UTC)
    expected = genai_prices.calc_price(genai_prices.Usage(**usage), model, genai_request_timestamp=when)
    assert cost(request(model, start_ns=second * 10**9, **usage)) == pytest.approx(
        float(expected.total_price)
    )


@pytest.mark.parametrize("tokens", [200_000, 200_001])
def test_a_tier_begins_just_past_its_threshold(tokens):
    expected = genai_prices.calc_price(genai_prices.Usage(input_tokens=tokens), "gemini-2.5-pro").total_price
    assert cost(request("gemini-2.5-pro", input_tokens=tokens)) == pytest.approx(float(expected))


@pytest.mark.parametrize(
    ("name", "provider"),
    [
        ("gpt-4o-mini", "openai.chat"),
        ("gpt-4o-mini", "strands-agents"),
        ("openai/gpt-4o-mini", "gcp.vertex.agent"),
    ],
)
def test_a_model_is_found_whatever_is_given_as_its_provider(name, provider):
    assert cost(request(name, provider=provider)) == pytest.approx(0.15)


@pytest.mark.parametrize(
    "step",
    [
        request(ARN, provider="aws.bedrock"),
        request(""),
        request("mistral-small", provider="ollama"),
        request("gemma-3", provider="google"),
        request(output_tokens=None),
    ],
)
def test_what_cannot_be_priced_has_no_cost_and_neither_has_its_run(step):
    (run,) = priced([Run(task="t", steps=[request(), step])], {})
    assert (run.cost_usd, run.steps[1].cost_usd, run.steps[1].input_tokens) == (None, None, 1_000_000)


def test_a_run_with_no_requests_has_no_cost():
    assert cost() is None


def test_a_refused_request_does_not_make_the_cost_unknown():
    assert cost(request(input_tokens=None, output_tokens=None, is_error=True), request()) == pytest.approx(
        0.15
    )


def test_a_reported_cost_wins_over_the_users_price_which_wins_over_the_list():
    overrides = {"gpt-*": Rates(input=9, output=9), "gpt-4o-mini": Rates(input=2, output=4, cache_read=1)}
    assert cost(request(cost_usd=7.0), overrides=overrides) == 7
    assert cost(request(cache_read_tokens=500_000, output_tokens=10**6), overrides=overrides) == 5.5
    assert cost(request("gpt-x"), overrides=overrides) == 9


def prices_in(folder, text):
    (folder / "agentdiff.toml").write_text(text)
    return read_prices(read_config(folder / "agentdiff.toml"))


def test_prices_are_read_from_the_settings_file(tmp_path):
    overrides = prices_in(tmp_path, '[prices."arn:aws:bedrock:*"]\ninput = 3\noutput = 15\n')
    assert cost(request(ARN), overrides=overrides) == 3


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("input = 1\noutput = 1\ncached = 1", "unknown key 'prices.m.cached'"),
        ("input = 1", "prices.m.output"),
        ("input = -1\noutput = 1", "prices.m.input"),
        ("input = nan\noutput = 1", "prices.m.input"),
    ],
)
def test_a_bad_price_is_an_error_that_names_its_key(tmp_path, table, cause):
    with pytest.raises(AgentdiffError, match=cause):
        prices_in(tmp_path, f"[prices.m]\n{table}\n")


@pytest.mark.parametrize(
    ("model", "counts"),
    [
        ("claude-sonnet-4-5", {"cache_write_tokens": 900, "cache_write_1h_tokens": 600, "web_searches": 2}),
        ("gemini-2.0-flash", {"input_audio_tokens": 700}),
        (
            "gemini-2.0-flash",
            {"input_audio_tokens": 700, "cache_read_tokens": 500, "cache_audio_read_tokens": 400},
        ),
    ],
)
def test_tokens_with_a_rate_of_their_own_are_priced_at_it(model, counts):
    usage = {"input_tokens": 1000, "output_tokens": 50} | counts
    plain = {unit: amount for unit, amount in usage.items() if unit in Step.__struct_fields__}
    details = tuple(pair for pair in usage.items() if pair[0] not in plain)
    expected = float(genai_prices.calc_price(genai_prices.Usage(**usage), model).total_price)
    assert cost(request(model, usage_details=details, **plain)) == pytest.approx(expected)
    assert cost(request(model, **plain)) < expected


@pytest.mark.parametrize("provider", ["Ollama", "ollama.chat", "ChatOllama", "hosted_vllm"])
def test_a_local_model_has_no_hosted_price(provider):
    assert cost(request("mistral-small", provider=provider)) is None


def test_a_bedrock_id_has_bedrocks_price_whatever_the_provider():
    name = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
    assert cost(request(name, provider="anthropic")) == cost(request(name, provider="aws.bedrock")) > 0
