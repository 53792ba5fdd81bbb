"""`agentdiff estimate`."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

from agentdiff.app.cli.run_flags import with_request
from agentdiff.model.errors import ExitStatus
from agentdiff.model.numbers import count, dollars, duration
from agentdiff.runner.request import Request

if TYPE_CHECKING:
    from agentdiff.runner.estimate import Estimate


@with_request
def estimate(
    *,
    request: Request,
    measure: Annotated[
        bool, Option("--measure", help="Make one repeat even if there are stored runs.")
    ] = False,
    format: Annotated[
        Literal["text", "json"], Option("--format", metavar="FORMAT", help="text or json.")
    ] = "text",
) -> None:
    """Project what `run` would cost and how long it would take, from stored runs or one repeat.

    Takes the execution flags of `run`. Exits 4 if the projection is above --max-spend.
    """
    import msgspec

    from agentdiff.model.terminal import say
    from agentdiff.runner.estimate import estimate_comparison

    projected = estimate_comparison(request, measure=measure)
    print(msgspec.json.encode(projected).decode() if format == "json" else _described(projected))
    cost = projected.comparison.cost_usd
    if cost is not None and request.max_spend is not None and cost > request.max_spend:
        say(f"The projected {dollars(cost)} is over --max-spend {dollars(request.max_spend)}.", style="red")
        raise Exit(ExitStatus.OVER_SPEND)


def _described(estimate: "Estimate") -> str:
    rows = {"one repeat": estimate.one_pass, "comparison": estimate.comparison}
    if estimate.at_most != estimate.comparison:
        rows["at most"] = estimate.at_most
    lines = [
        f"Projected from {estimate.source}.",
        "",
        f"{'':12}{'repeats':>8}{'runs':>8}{'tokens':>13}{'cost':>13}{'duration':>13}",
    ]
    lines += [
        f"{name:12}{row.passes:>8}{row.runs:>8}{count(row.tokens):>13}{dollars(row.cost_usd):>13}{duration(row.duration_ms):>13}"
        for name, row in rows.items()
    ]
    lines += ["", "Installs and judges are not included."]
    if "at most" in rows:
        lines[-1] += " The most is reached only if confirmation reruns every task."
    if estimate.one_pass.cost_usd is None:
        lines.append("Cost is unavailable, so --max-spend cannot limit it. Add the model to [prices].")
    return "\n".join(lines)
