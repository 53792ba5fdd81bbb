from typing import Annotated, Literal

from typer import Exit, Option

from agentdiff.cli.run_flags import with_request
from agentdiff.errors import ExitStatus
from agentdiff.runner.request import Request


@with_request
def estimate(
    *,
    request: Request,
    measure: Annotated[
        bool, Option("--measure", help="Make one pass even if there are stored runs.")
    ] = False,
    format: Annotated[
        Literal["text", "json"], Option("--format", metavar="FORMAT", help="text or json.")
    ] = "text",
) -> None:
    """Project what `run` would cost and how long it would take, from stored runs or one pass.

    Takes the execution flags of `run`. Exits 4 if the projection is above --max-spend.
    """
    import msgspec

    from agentdiff.numbers import dollars
    from agentdiff.runner.estimate import describe_estimate, estimate_comparison
    from agentdiff.terminal import say

    projected = estimate_comparison(request, measure=measure)
    print(msgspec.json.encode(projected).decode() if format == "json" else describe_estimate(projected))
    cost = projected.comparison.cost_usd
    if cost is not None and request.max_spend is not None and cost > request.max_spend:
        say(f"The projected {dollars(cost)} is over --max-spend {dollars(request.max_spend)}.", style="red")
        raise Exit(ExitStatus.OVER_SPEND)
