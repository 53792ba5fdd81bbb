"""`agentdiff run`."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from agentdiff.app.cli.reporting import Reporting, with_reporting
from agentdiff.app.cli.run_flags import with_request
from agentdiff.model.errors import AgentdiffError
from agentdiff.runner.request import Request

_SUITES = "Suites and results"


@with_reporting
@with_request
def run(
    *,
    request: Request,
    repeats: Annotated[
        int | None,
        Option(
            "--repeats",
            metavar="N",
            min=1,
            help="Without --base: runs of each task.",
            rich_help_panel=_SUITES,
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            "--out", metavar="FILE", help="Without --base: write the results here.", rich_help_panel=_SUITES
        ),
    ] = None,
    reporting: Reporting,
) -> None:
    """Run the agent repeatedly at two git refs, and report what it does differently.

    For example: agentdiff run --base main -- pytest evals/

    With --suite and no --base, runs the suite once on the code as it stands.
    """
    from agentdiff.runner.plan import listed

    if (request.suite or request.agent) and not (request.base or request.label or request.command):
        from agentdiff.runner.harnesses.suite import run_alone
        from agentdiff.runner.harnesses.suite.suite import DEFAULT_NAME

        raise Exit(
            run_alone(
                suite=request.suite or Path(DEFAULT_NAME),
                agent=request.agent,
                split=request.split,
                repeats=repeats or 1,
                out=out,
                allow_holdout_overrun=request.allow_holdout_overrun,
                tasks=listed(request.evals),
                store=request.store,
                timeout=request.timeout,
                max_spend=request.max_spend,
                env_files=request.env_file,
                redact=request.redact,
                capture=request.capture,
                forward=request.forward,
            )
        )
    if out or repeats:
        raise AgentdiffError(
            "--out and --repeats are for a suite run alone. With --base, use --report-json and --runs."
        )
    from agentdiff.api.running import run_comparison
    from agentdiff.app.cli.reading import derive_tables

    reports = (reporting.report_json, reporting.report_md, reporting.report_html, reporting.report_junit)
    outputs = [path.resolve() for path in reports if path]
    began = time.time()
    comparison = run_comparison(replace(request, outputs=outputs), reporting.settings())
    gated = reporting.deliver(comparison.report, comparison.base, comparison.head)
    derive_tables(str(comparison.reader.store.location), began)
    raise Exit(comparison.trouble or gated)
