"""`agentdiff cohort`."""

from typing import Annotated, Any

from typer import Exit, Option

from agentdiff.app.cli.options import (
    DEFAULT_SAMPLE,
    EngineOption,
    Many,
    RunByOption,
    SampleOption,
    StoreOption,
    TaskByOption,
    selecting,
)
from agentdiff.app.cli.reporting import Reporting, with_reporting


def _pool(flag: str, help: str, metavar: str | None = None) -> Any:
    return Option(flag, metavar=metavar, help=help, rich_help_panel="Production traffic")


@with_reporting
def cohort(
    base: Annotated[str, Option("--base", metavar="REF", help="The ref to compare against.")],
    head: Annotated[str, Option("--head", metavar="REF", help="The ref that may have changed.")],
    service: Annotated[Many, selecting("--service", "NAME", "Only this service. Names may hold *.")] = None,
    agent: Annotated[Many, selecting("--agent", "NAME", "Only this agent.")] = None,
    task: Annotated[Many, selecting("--task", "NAME", "Only this task.")] = None,
    where: Annotated[
        Many, selecting("--where", "KEY=VALUE", "Only runs with this model or attribute; != excludes.")
    ] = None,
    since: Annotated[
        str | None, selecting("--since", "TIME", "From this ISO time, or age such as 24h.")
    ] = None,
    until: Annotated[str | None, selecting("--until", "TIME", "Before this time.")] = None,
    base_where: Annotated[Many, selecting("--base-where", "KEY=VALUE", "--where, for base alone.")] = None,
    head_where: Annotated[Many, selecting("--head-where", "KEY=VALUE", "--where, for head alone.")] = None,
    base_since: Annotated[str | None, selecting("--base-since", "TIME", "--since, for base alone.")] = None,
    base_until: Annotated[str | None, selecting("--base-until", "TIME", "--until, for base alone.")] = None,
    head_since: Annotated[str | None, selecting("--head-since", "TIME", "--since, for head alone.")] = None,
    head_until: Annotated[str | None, selecting("--head-until", "TIME", "--until, for head alone.")] = None,
    unpaired: Annotated[bool, _pool("--unpaired", "No task repeats: pool the runs by agent.")] = False,
    stratify: Annotated[
        Many, _pool("--stratify", "Compare only runs that agree on this.", "ATTRIBUTE")
    ] = None,
    cluster_by: Annotated[
        str | None, _pool("--cluster-by", "Runs that share this, such as a user, count as one.", "ATTRIBUTE")
    ] = None,
    store: StoreOption = None,
    run_by: RunByOption = None,
    task_by: TaskByOption = None,
    engine: EngineOption = "duckdb",
    sample: SampleOption = DEFAULT_SAMPLE,
    *,
    reporting: Reporting,
) -> None:
    """Compare the stored runs of two refs, and say what changed."""
    from agentdiff.api.cohorts import compare_stored
    from agentdiff.api.question import Filter, Question
    from agentdiff.app.cli.reading import reading
    from agentdiff.diff.cohorts import share_runs
    from agentdiff.model.terminal import say, working
    from agentdiff.runs.memory import without_collection

    named = {"service": service, "agent": agent, "task": task}
    conditions = [f"{key}={name}" for key, names in named.items() for name in names or ()]
    question = Question(
        base=base,
        head=head,
        both=Filter(where=[*conditions, *(where or ())], since=since, until=until),
        base_only=Filter(where=base_where or (), since=base_since, until=base_until),
        head_only=Filter(where=head_where or (), since=head_since, until=head_until),
        unpaired=unpaired,
        stratify=stratify or (),
        cluster_by=cluster_by,
    )
    settings = question.settings(reporting.settings())
    with without_collection():
        with reading(
            store,
            run_by=run_by,
            task_by=task_by,
            attributes=question.attributes,
            engine=engine,
            sample=sample,
        ) as reader:
            before, after = question.cohorts(reader)
        if share_runs(before, after):
            say(
                "warning: the same runs are on both sides. Tell them apart with --base-where and "
                "--head-where, or split one ref against itself with `agentdiff noise`.",
                style="yellow",
            )
        with working(f"Comparing {len(before.runs):,} runs with {len(after.runs):,}"):
            report = compare_stored(reader, before, after, settings)
        raise Exit(reporting.deliver(report, before, after))
