"""What model requests cost: as reported, else by the user's prices, else by those of `genai-prices`."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from agentdiff.model.run import Run, Step
from agentdiff.model.settings import PriceOverrides, Rates

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

# Some providers charge less at night, and those hours begin on the hour or the half hour.
_PERIOD_SECONDS = 1800
_PROVIDERS = {"vertex_ai": "google", "az": "azure", "amazon-bedrock": "aws", "bedrock": "aws", "xai": "x-ai"}


_Tiers = tuple[tuple[int, Rates], ...]
"""The rates for requests with more input tokens than each number, the highest first."""


def priced(runs: Iterable[Run], overrides: PriceOverrides) -> list[Run]:
    """`runs` with a cost on every request that can have one."""

    @cache
    def tiers(model: str, provider: str | None, period: int | None) -> _Tiers:
        own = _override(model, overrides)
        return ((-1, own),) if own else _listed(model, provider, period)

    def with_cost(step: Step) -> Step:
        if step.cost_usd is not None or step.input_tokens is None or step.output_tokens is None:
            return step
        period = step.start_ns and step.start_ns // (_PERIOD_SECONDS * 10**9)
        for threshold, rates in tiers(step.name, step.provider, period):
            if step.input_tokens > threshold:
                return replace(step, cost_usd=_cost(step, rates))
        return step

    result = []
    for run in runs:
        if run.cost_usd is None:
            steps = [with_cost(step) if step.kind == "llm" else step for step in run.steps]
            run = replace(run, steps=steps, cost_usd=total_cost([s for s in steps if s.kind == "llm"]))
        result.append(run)
    return result


def total_cost(requests: Sequence[Step]) -> float | None:
    """None unless every request has a cost. One that was refused, and used no tokens, is not billed."""
    costs = [
        step.cost_usd
        for step in requests
        if step.cost_usd is not None or not step.is_error or step.input_tokens or step.output_tokens
    ]
    return None if not costs or None in costs else sum(cost or 0.0 for cost in costs)


def _cost(step: Step, rates: Rates) -> float:
    total = (step.input_tokens or 0) * rates.input + (step.output_tokens or 0) * rates.output
    for tokens, rate, usual in (
        (step.cache_read_tokens, rates.cache_read, rates.input),
        (step.cache_write_tokens, rates.cache_write, rates.input),
        (step.reasoning_tokens, rates.reasoning, rates.output),
    ):
        if tokens and rate is not None:
            total += tokens * (rate - usual)
    return total / 1e6 + rates.request


def _override(model: str, overrides: PriceOverrides) -> Rates | None:
    if model in overrides:
        return overrides[model]
    return next((rates for pattern, rates in overrides.items() if fnmatchcase(model, pattern)), None)


@lru_cache(maxsize=4096)
def _listed(model: str, provider: str | None, period: int | None) -> _Tiers:
    from genai_prices.types import TieredPrices

    if (info := _model(model, provider)) is None:
        return ()
    when = datetime.fromtimestamp(period * _PERIOD_SECONDS, UTC) if period else datetime.now(UTC)
    prices = {unit: price for unit, price in vars(info.get_prices(when)).items() if price is not None}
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
    for name, named in ((model, provider), (bare, prefix)):
        if name and named:
            yield name, named
            head = named.lower().partition(".")[0]
            yield name, _PROVIDERS.get(head, head)
    # A model that is served locally does not cost what its maker charges.
    if model and not {provider, prefix} & {"ollama", "ollama_chat", "vllm", "lmstudio"}:
        yield model, None
        yield model.rpartition("/")[2], None
