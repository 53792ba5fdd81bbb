import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from agentdiff.app.cli.options import StoreOption
from agentdiff.app.cli.redacting import RedactOption
from agentdiff.model.errors import AgentdiffError, ExitStatus


def ingest(
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE...",
            help="OTLP in any form, a benchmark's results, a coding assistant's transcript or a tracing "
            "backend's export; plain, gzip or zstd; or a folder of these. - is standard input.",
        ),
    ],
    ref: Annotated[
        str | None, Option("--ref", metavar="REF", help="Tag everything with this, over the files' own tags.")
    ] = None,
    input_format: Annotated[
        str, Option("--input-format", metavar="NAME", help="The files' format, if it is not detected.")
    ] = "auto",
    store: StoreOption = None,
    redact: RedactOption = None,
) -> None:
    """Store the traces and logs in files. Ingesting a file again changes nothing."""
    from agentdiff.app.cli.reading import derive_tables
    from agentdiff.importers.ingest import Ingestion
    from agentdiff.importers.traces.inputs import Inputs
    from agentdiff.model.terminal import progress, say
    from agentdiff.model.text import one_line
    from agentdiff.project.config import current_project

    if ref is not None and not ref.strip():
        raise AgentdiffError("--ref is empty. Give the commit or the name that these traces belong to.")
    began = time.time()
    inputs = Inputs(files, input_format)
    ingestion = Ingestion(
        current_project().store_location(store),
        inputs,
        ref=ref and ref.strip(),
        redaction=current_project().redaction(redact),
    )
    with progress() as bars:
        total = sum(file.source.path.stat().st_size for file in inputs.files)
        bar = bars.add_task("Ingesting", total=total)
        for file in inputs:
            bars.update(bar, description=one_line(file.source.path.name, 40))
            for size in ingestion.add(file):
                bars.advance(bar, size)
        bars.update(bar, description="Compacting", total=None)
        ingestion.finish()
    if ingestion.records:
        derive_tables(store, began)
    for warning in ingestion.warnings:
        say(f"warning: {warning}", style="yellow")
    for error in ingestion.errors:
        say(f"error: {error}", style="red")
    if ingestion.records or not ingestion.errors:
        say(ingestion.summary())
    if ingestion.errors:
        raise Exit(ExitStatus.BAD_INPUT)
