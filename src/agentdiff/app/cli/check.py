"""`agentdiff check`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from agentdiff.app.cli.options import RunByOption, StoreOption, TaskByOption
from agentdiff.model.errors import AgentdiffError, ComparisonError, ExitStatus

if TYPE_CHECKING:
    from agentdiff.model.run import Run


def check(
    ref: Annotated[str, Argument(metavar="REF", help="The ref whose stored runs to check.")],
    suggest: Annotated[
        bool, Option("--suggest", help="Print rules that all of its passing runs keep, as TOML.")
    ] = False,
    since: Annotated[
        str | None, Option("--since", metavar="TIME", help="From this ISO time, or age such as 24h.")
    ] = None,
    format: Annotated[
        Literal["text", "json"], Option("--format", metavar="FORMAT", help="text or json.")
    ] = "text",
    show_values: Annotated[
        bool, Option("--show-values", help="Put arguments and prompts in the JSON too.")
    ] = False,
    store: StoreOption = None,
    run_by: RunByOption = None,
    task_by: TaskByOption = None,
) -> None:
    """Check every run of one ref against the rules in agentdiff.toml.

    Exits 1 if a run breaks a rule, and 3 if the runs lack the evidence to check one.
    """
    from agentdiff.api.rules import run_queries
    from agentdiff.app.cli.reading import reading
    from agentdiff.diff.privacy import rule_without_values
    from agentdiff.diff.rules.results import tally
    from agentdiff.model.selection import Selection
    from agentdiff.model.terminal import say
    from agentdiff.project.config import current_project
    from agentdiff.report import rules as output

    settings, selection = current_project().settings(), Selection.parse(since=since)
    if not settings.rules and not suggest:
        raise AgentdiffError(
            f"there are no [[rules]] in agentdiff.toml. `agentdiff check {ref} --suggest` proposes some."
        )
    with reading(store, run_by=run_by, task_by=task_by) as reader:
        cohort = selection.apply(reader.cohort(ref))
        queries = {} if suggest else run_queries(settings.rules, reader)
    for loss in cohort.lost:
        say(f"warning: {loss}", style="yellow")
    runs = (run for run in cohort.runs if settings.quarantine_of(run.task) is None)
    if not cohort.runs:
        raise ComparisonError(f"{cohort.ref} has no runs to check. `agentdiff doctor` says why.")
    if suggest:
        _suggest(list(runs), format)
        return
    tallies = tally(settings.rules, runs, queries)
    results = [each.result(lost=bool(cohort.lost)) for each in tallies]
    if format == "json" and not show_values:
        private = dict.fromkeys(task for each in tallies for task in each.private)
        labels = {task: f"task #{number}" for number, task in enumerate(private, 1)}
        results = [rule_without_values(result, labels) for result in results]
    write = output.results_as_json if format == "json" else output.results_as_text
    print(write(cohort.ref, len(cohort.runs), results))
    statuses = {result.status for result in results}
    if "broken" in statuses:
        raise Exit(ExitStatus.GATE_FAILED)
    if "unknown" in statuses or statuses == {"unused"}:
        raise Exit(ExitStatus.CANNOT_COMPARE)


def _suggest(runs: Sequence["Run"], format: str) -> None:
    from agentdiff.diff.rules.suggest import suggest_rules
    from agentdiff.model.terminal import say
    from agentdiff.report.rules import suggestions_as_json, suggestions_as_toml

    passing, failing = ([run for run in runs if run.passed is outcome] for outcome in (True, False))
    if not passing and not failing:
        say("note: no run has an outcome, so every run that ended without an error counts as passing.")
        passing = [run for run in runs if run.error is None]
    suggestions = suggest_rules(passing, failing)
    if not suggestions:
        say("Nothing to suggest: no order, limit or bound holds in three or more passing runs.")
    if suggestions or format == "json":
        print(suggestions_as_json(suggestions) if format == "json" else suggestions_as_toml(suggestions))
