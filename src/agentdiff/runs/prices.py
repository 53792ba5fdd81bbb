"""What model requests cost: as reported, else by the user's prices, else by those of `genai-prices`."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from agentdiff.model.run import Run, Step
from agentdiff.model.settings import PriceOverrides, Rates
from agentdiff.model.totals import total_cost

if TYPE_CHECKING:
    import numpy as np
    from genai_prices.types import ModelInfo
    from numpy.typing import NDArray

Count = TypeVar("Count", float, "NDArray[np.float64]")

TOKEN_FIELDS = (
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "reasoning_tokens",
)

# Some providers charge less at night, and those hours begin on the hour or the half hour.
_PERIOD_SECONDS = 1800
_PERIOD_NS = _PERIOD_SECONDS * 10**9
_PROVIDERS = {"vertex_ai": "google", "az": "azure", "amazon-bedrock": "aws", "bedrock": "aws", "xai": "x-ai"}
_LOCAL = re.compile(r"ollama|vllm|lm.?studio|llama.?cpp|llamafile", re.IGNORECASE)
_BEDROCK_ID = re.compile(
    r"(?:[a-z-]+\.)?(?:anthropic|amazon|meta|mistral|cohere|deepseek|openai|qwen)\.[a-z]"
)
_OVERLAPS = ("cache_audio_read_tokens", "cache_image_read_tokens", "cache_video_read_tokens")
"""Cached tokens are taken for text unless the provider says otherwise."""

_Tiers = tuple[tuple[int, Rates], ...]
"""The rates for requests with more input tokens than each number, the highest first."""


def priced(runs: Iterable[Run], overrides: PriceOverrides) -> list[Run]:
    """`runs` with a cost on every request that can have one."""

    @cache
    def tiers(model: str, provider: str | None, period: int | None) -> _Tiers:
        own = own_rates(model, overrides)
        return ((-1, own),) if own else _listed(model, provider, period)

    def with_cost(step: Step) -> Step:
        period = step.start_ns and step.start_ns // _PERIOD_NS
        if (
            step.usage_details
            and not own_rates(step.name, overrides)
            and (cost := _detailed_cost(step, period))
        ):
            return replace(step, cost_usd=cost)
        input, output = step.input_tokens or 0, step.output_tokens or 0
        parts = step.cache_read_tokens or 0, step.cache_write_tokens or 0, step.reasoning_tokens or 0
        for threshold, rates in tiers(step.name, step.provider, period):
            if input > threshold:
                return replace(step, cost_usd=cost_at(rates, input, output, *parts))
        return step

    result = []
    for run in runs:
        if run.cost_usd is None:
            steps = [
                with_cost(step) if step.kind == "llm" and takes_price(step) else step for step in run.steps
            ]
            run = replace(run, steps=steps, cost_usd=total_cost(steps))
        result.append(run)
    return result


def takes_price(step: Step) -> bool:
    """Whether a step's cost was not reported, and can be worked out."""
    return step.cost_usd is None and step.input_tokens is not None and step.output_tokens is not None


def cost_at(
    rates: Rates, input: Count, output: Count, cache_read: Count, cache_write: Count, reasoning: Count
) -> Count:
    """The cost of one request, or of each of many. The counts are those of `TOKEN_FIELDS`."""
    total = input * rates.input + output * rates.output
    if rates.cache_read is not None:
        total += cache_read * (rates.cache_read - rates.input)
    if rates.cache_write is not None:
        total += cache_write * (rates.cache_write - rates.input)
    if rates.reasoning is not None:
        total += reasoning * (rates.reasoning - rates.output)
    return total / 1e6 + rates.request


def _detailed_cost(step: Step, period: int | None) -> float | None:
    """The library's own sum, which is slower than ours but knows how audio, images and the cache overlap."""
    from genai_prices import Usage

    if (info := _model(step.name, step.provider)) is None:
        return None
    counts = {
        "input_tokens": step.input_tokens,
        "output_tokens": step.output_tokens,
        "cache_read_tokens": step.cache_read_tokens,
        "cache_write_tokens": step.cache_write_tokens,
        "output_reasoning_tokens": step.reasoning_tokens,
        **dict.fromkeys(_OVERLAPS, 0),
        **dict(step.usage_details),
    }
    try:
        usage = Usage(**{unit: amount for unit, amount in counts.items() if amount is not None})
        return float(info.get_prices(_moment(period)).calc_price(usage)["total_price"])
    except ValueError:
        # The parts exceed their whole, so they cannot be trusted, and the ordinary rates apply.
        return None


def _moment(period: int | None) -> datetime:
    return datetime.fromtimestamp(period * _PERIOD_SECONDS, UTC) if period else datetime.now(UTC)


def own_rates(model: str, overrides: PriceOverrides) -> Rates | None:
    if model in overrides:
        return overrides[model]
    return next((rates for pattern, rates in overrides.items() if fnmatchcase(model, pattern)), None)


@lru_cache(maxsize=4096)
def _listed(model: str, provider: str | None, period: int | None) -> _Tiers:
    from genai_prices.types import TieredPrices

    if (info := _model(model, provider)) is None:
        return ()
    prices = {
        unit: price for unit, price in vars(info.get_prices(_moment(period))).items() if price is not None
    }
    if "input_mtok" not in prices:
        return ()

    def rates(threshold: int) -> Rates:
        def rate(unit: str) -> float | None:
            price = prices.get(unit)
            if isinstance(price, TieredPrices):
                price = [price.base, *(tier.price for tier in price.tiers if tier.start <= threshold)][-1]
            return None if price is None else float(price)

        return Rates(
            input=rate("input_mtok") or 0.0,
            output=rate("output_mtok") or 0.0,
            cache_read=rate("cache_read_mtok"),
            cache_write=rate("cache_write_mtok"),
            reasoning=rate("output_reasoning_mtok"),
            request=(rate("requests_kcount") or 0.0) / 1000,
        )

    starts = {
        tier.start for price in prices.values() if isinstance(price, TieredPrices) for tier in price.tiers
    }
    return tuple((threshold, rates(threshold)) for threshold in sorted({-1, *starts}, reverse=True))


@lru_cache(maxsize=1024)
def _model(model: str, provider: str | None) -> "ModelInfo | None":
    from genai_prices.data_snapshot import get_snapshot

    for name, provider_id in _spellings(model, provider):
        try:
            return get_snapshot().find_provider_model(name, None, provider_id, None)[1]
        except LookupError:
            continue
    return None


def _spellings(model: str, provider: str | None) -> Iterator[tuple[str, str | None]]:
    """Instrumentors give a framework or an API for the provider, and routers put it before the model."""
    prefix, _, bare = model.partition("/")
    # A model that is served locally does not cost what its maker charges.
    if _LOCAL.search(f"{provider} {prefix if bare else ''}"):
        return
    if _BEDROCK_ID.match(last := model.rpartition("/")[2]):
        yield last, "aws"
    for name, named in ((model, provider), (bare, prefix)):
        if name and named:
            yield name, named
            head = named.lower().partition(".")[0]
            yield name, _PROVIDERS.get(head, head)
    if model:
        yield model, None
        yield last, None
