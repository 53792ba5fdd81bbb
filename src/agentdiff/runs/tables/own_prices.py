"""Joins the user's own prices to a segment, whose tables hold only reported costs and listed prices."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from agentdiff.model.settings import PriceOverrides
from agentdiff.model.summaries import cost_of
from agentdiff.model.table import ItemTable, RunTable
from agentdiff.model.totals import whole_sum
from agentdiff.runs.prices import TOKEN_FIELDS, cost_at, own_rates
from agentdiff.runs.tables.columns import TAKES_PRICE
from agentdiff.runs.tables.stored_runs import StoredRuns


def join_prices(part: StoredRuns, prices: PriceOverrides) -> None:
    """Give the part's steps and runs the costs that `priced` would."""
    runs = RunTable([part])
    steps = runs.steps()
    rates = steps.column("name").map(lambda name: own_rates(name, prices))
    rows = np.flatnonzero(rates.test(bool))
    rows = rows[steps.take(rows).numbers(TAKES_PRICE) == 1]
    if not len(rows):
        return
    costs = steps.numbers("cost_usd")
    for own, at in rates.take(rows).groups():
        requests = steps.take(rows[at])
        costs[rows[at]] = cost_at(own, *(np.nan_to_num(requests.numbers(field)) for field in TOKEN_FIELDS))
    totals, changed = runs.numbers("cost_usd"), np.unique(steps.run[rows])
    totals[changed] = _totals(steps, costs, changed)
    part.steps.overrides["cost_usd"] = pa.array(costs, mask=np.isnan(costs))
    for name in ("cost_usd", cost_of.__name__):
        part.runs.overrides[name] = pa.array(totals, mask=np.isnan(totals))


def _totals(steps: ItemTable, costs: NDArray[np.float64], runs: NDArray[np.int64]) -> list[float | None]:
    """`total_cost` for each of `runs`. An unknown cost is NaN, and so is any sum that has one."""
    billed = steps.column("kind").test("llm".__eq__)
    failed = np.flatnonzero(billed & np.isnan(costs) & steps.column("is_error").test(bool))
    refused = steps.take(failed)
    billed[failed] = (refused.numbers("input_tokens") > 0) | (refused.numbers("output_tokens") > 0)
    amounts, owners = costs[billed].tolist(), steps.run[billed]
    starts, ends = (np.searchsorted(owners, runs, side).tolist() for side in ("left", "right"))
    return [whole_sum(amounts[start:end]) for start, end in zip(starts, ends, strict=True)]
