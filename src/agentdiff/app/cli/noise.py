"""`agentdiff noise`."""

from typing import Annotated, Literal

from typer import Argument, Option

from agentdiff.app.cli.options import (
    DEFAULT_SAMPLE,
    EngineOption,
    RunByOption,
    SampleOption,
    StoreOption,
    TaskByOption,
)


def noise(
    ref: Annotated[str, Argument(metavar="REF", help="A ref with several runs of each task.")],
    change: Annotated[
        float, Option("--change", metavar="PCT", help="Say how many repeats a change of this size needs.")
    ] = 20,
    where: Annotated[
        list[str] | None,
        Option("--where", metavar="KEY=VALUE", help="Only runs with this service, agent, task or attribute."),
    ] = None,
    unpaired: Annotated[bool, Option("--unpaired", help="No task repeats: pool the runs by agent.")] = False,
    format: Annotated[Literal["text", "json"], Option("--format", help="How to print it.")] = "text",
    show_values: Annotated[
        bool, Option("--show-values", help="In JSON, keep task names that come from prompts.")
    ] = False,
    store: StoreOption = None,
    run_by: RunByOption = None,
    task_by: TaskByOption = None,
    engine: EngineOption = "duckdb",
    sample: SampleOption = DEFAULT_SAMPLE,
) -> None:
    """Split one ref against itself: what is flaky, and how many repeats a change needs."""
    from dataclasses import replace

    import msgspec

    from agentdiff.app.cli.reading import reading
    from agentdiff.diff.noise import measure_noise
    from agentdiff.model.selection import Selection
    from agentdiff.model.terminal import say, working
    from agentdiff.project.config import current_project
    from agentdiff.report.noise import noise_text

    selection, settings = (
        Selection.parse(where or ()),
        replace(current_project().settings(), unpaired=unpaired),
    )
    with reading(
        store, run_by=run_by, task_by=task_by, attributes=selection.attributes, engine=engine, sample=sample
    ) as reader:
        cohort = selection.apply(reader.cohort(ref))
    if cohort.one_in > 1:
        say(f"note: this is a random sample of about 1 run in {cohort.one_in}. --sample 0 takes them all.")
    with working(f"Splitting {len(cohort.runs):,} runs"):
        found = measure_noise(cohort, settings, change / 100, show_values=show_values or format == "text")
    if format == "json":
        print(msgspec.json.format(msgspec.json.encode(found)).decode())
    else:
        print(noise_text(found))
