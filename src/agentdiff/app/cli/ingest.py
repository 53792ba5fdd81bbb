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
            help="OTLP JSON, JSON Lines or protobuf, plain, gzip or zstd; the Collector's file exporter's "
            "output; the Python console exporter's; or a folder of these. - is standard input.",
        ),
    ],
    ref: Annotated[
        str | None, Option("--ref", metavar="REF", help="Tag everything with this, over the files' own tags.")
    ] = None,
    store: StoreOption = None,
    redact: RedactOption = None,
) -> None:
    """Store the traces and logs in files. Ingesting a file again changes nothing."""
    from agentdiff.app.cli.reading import derive_tables
    from agentdiff.importers.ingest import Ingestion, files_in
    from agentdiff.model.terminal import progress, say
    from agentdiff.model.text import one_line
    from agentdiff.project.config import current_project

    if ref is not None and not ref.strip():
        raise AgentdiffError("--ref is empty. Give the commit or the name that these traces belong to.")
    began = time.time()
    paths = files_in(files)
    ingestion = Ingestion(
        current_project().store_location(store),
        ref=ref and ref.strip(),
        redaction=current_project().redaction(redact),
    )
    with progress() as bars:
        total = sum(path.stat().st_size for path in paths)
        bar = bars.add_task("Ingesting", total=total)
        for path in paths:
            bars.update(bar, description=one_line(path.name, 40))
            for size in ingestion.add(path):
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
