"""`agentdiff demo`."""

from dataclasses import replace

from typer import Exit

from agentdiff.app.cli.options import StoreOption
from agentdiff.app.cli.reporting import Reporting, with_reporting


@with_reporting
def demo(store: StoreOption = None, *, reporting: Reporting) -> None:
    """Run a small agent at two refs and find its three bugs and the line behind one. It works offline."""
    from agentdiff.api.cohorts import compare
    from agentdiff.app.demo.bisecting import bisect_demo
    from agentdiff.app.demo.record import record_demo
    from agentdiff.model.terminal import say, working
    from agentdiff.project.config import current_project

    location = current_project().store_location(store)
    with working("Running the agent at demo-base and demo-head"):
        base, head = record_demo(location)
    # Finding the bugs is the demo working, so it fails only a gate that the user asks for.
    reporting = replace(reporting, fail_on=reporting.fail_on or ["never"])
    status = reporting.deliver(compare(base, head, settings=reporting.settings()), base, head)
    if reporting.format == "text" and not reporting.json:
        bisect_demo()
    say(f"The runs are in {location}. Explore them with `agentdiff ui` or `agentdiff runs`.", style="dim")
    raise Exit(status)
