"""The `[prices]` tables: what a model costs, where the bundled prices lack it or are not yours."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from agentdiff.model.settings import PriceOverrides, Rates
from agentdiff.project.config.file import ConfigFile

_Dollars = Annotated[float, Field(ge=0, lt=1e9)]


@dataclass(frozen=True, kw_only=True)
class _Table:
    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    input: _Dollars
    output: _Dollars
    cache_read: _Dollars | None = None
    cache_write: _Dollars | None = None


def read_prices(config: ConfigFile) -> PriceOverrides:
    tables = config.table("prices", dict[str, _Table], {})
    return {model: Rates(**vars(table)) for model, table in tables.items()}
