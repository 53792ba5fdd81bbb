"""`agentdiff diff`: compares two runs from files or the store, or two files of many runs."""

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option

from agentdiff.app.cli.options import RunByOption, StoreOption, TaskByOption
from agentdiff.app.cli.reporting import Reporting
from agentdiff.model.errors import AgentdiffError, ExitStatus

if TYPE_CHECKING:
    from agentdiff.diff.align import PairComparison
    from agentdiff.model.run import Cohort

Limit = float | None
Count = int | None

_DAY_SECONDS = 86_400


def _flag(panel: str, flag: str, help: str, metavar: str | None = None) -> Any:
    return Option(*flag.split(), help=help, metavar=metavar, rich_help_panel=panel, show_default=False)


def _gate(flag: str, help: str, metavar: str | None = None) -> Any:
    return _flag("Gates", flag, help, metavar)


def _output(flag: str, help: str, metavar: str | None = None) -> Any:
    return _flag("Reports", flag, help, metavar)


def _align(flag: str, help: str, metavar: str | None = None) -> Any:
    return _flag("Alignment", flag, help, metavar)


def _keep(flag: str, help: str, metavar: str | None = None) -> Any:
    return _flag("Baseline", flag, help, metavar)


def diff(
    first: Annotated[
        str, Argument(metavar="BASELINE", help="A file or a folder of runs, or a stored run's key or id.")
    ],
    second: Annotated[
        str | None, Argument(metavar="CANDIDATE", help="The same. With --baseline, give it alone.")
    ] = None,
    format: Annotated[
        str | None, _output("--format", "text (the default), json or markdown.", "FORMAT")
    ] = None,
    json: Annotated[bool, _output("--json", "Short for --format json.")] = False,
    output_file: Annotated[
        Path | None, _output("--output-file", "Write there instead of printing.", "FILE")
    ] = None,
    report_json: Annotated[Path | None, _output("--report-json", "Also write JSON here.", "FILE")] = None,
    report_md: Annotated[
        Path | None, _output("--report-md --md", "Also write Markdown here.", "FILE")
    ] = None,
    report_html: Annotated[
        Path | None, _output("--report-html", "Also write HTML here, for files of many runs.", "FILE")
    ] = None,
    show_values: Annotated[
        bool, _output("--show-values", "Put arguments and answers in JSON and Markdown.")
    ] = False,
    show_matches: Annotated[bool, _output("--show-matches", "List every step that matches.")] = False,
    at: Annotated[
        str | None, _output("--at", "Open at the candidate's step N, or the baseline's with base:N.", "STEP")
    ] = None,
    # agent-trajectory-diff explains and draws a tree when asked. Here the table always does both.
    explain: Annotated[bool, Option("--explain", "--tree", hidden=True)] = False,
    match_threshold: Annotated[
        Limit, _align("--match-threshold", "Steps this alike match (0.85).", "X")
    ] = None,
    fork_threshold: Annotated[Limit, _align("--fork-threshold", "Steps less alike fork (0.70).", "X")] = None,
    similarity: Annotated[
        Literal["lexical", "semantic"],
        _align("--similarity", "lexical, or semantic, which downloads a model once.", "NAME"),
    ] = "lexical",
    semantic_model: Annotated[
        str | None, _align("--semantic-model", "Its name on the Hugging Face hub, or its folder.", "MODEL")
    ] = None,
    peer_rules: Annotated[
        bool | None,
        _align("--peer-rules/--no-peer-rules", "Count loops and divergence as agent-trajectory-diff does."),
    ] = None,
    fail_on_regression: Annotated[
        bool | None, _gate("--fail-on-regression/--no-fail-on-regression", "Exit 1 if a limit is broken.")
    ] = None,
    exit_code: Annotated[bool, _gate("--exit-code", "Exit 1 if the runs fork at all.")] = False,
    max_divergence: Annotated[Limit, _gate("--max-divergence", "Divergence index (0.3).", "X")] = None,
    max_loops: Annotated[Count, _gate("--max-loops", "Loops that the baseline lacks (0).", "N")] = None,
    max_cost_delta: Annotated[Limit, _gate("--max-cost-delta", "Rise in cost (10).", "PCT")] = None,
    cost_tolerance: Annotated[
        Limit, _gate("--cost-tolerance", "The same as a factor, as in tracediff (1.25).", "RATIO")
    ] = None,
    max_recovery_ratio: Annotated[
        Limit, _gate("--max-recovery-ratio", "Recovery step ratio (off).", "X")
    ] = None,
    max_wasted_effort: Annotated[
        Limit, _gate("--max-wasted-effort", "Share of failed steps (off).", "X")
    ] = None,
    max_tool_repeats: Annotated[
        Count, _gate("--max-tool-repeats", "Calls of any one tool (off).", "N")
    ] = None,
    allow_identical_loops: Annotated[
        bool, _gate("--allow-identical-loops", "Pass a call that is made again with the same result.")
    ] = False,
    allow_changed_arguments: Annotated[
        bool, _gate("--allow-changed-arguments", "Pass a call that is given another number or name.")
    ] = False,
    scenario: Annotated[
        str | None, _gate("--scenario", "Use this scenario table of the settings.", "NAME")
    ] = None,
    fail_on: Annotated[
        list[str] | None, _gate("--fail-on", "The gates of `cohort`, for files of many runs.", "LIST")
    ] = None,
    baseline: Annotated[
        Path | None, _keep("--baseline -b", "A baseline file that may be rotated.", "FILE")
    ] = None,
    update_baseline: Annotated[
        bool, _keep("--update-baseline", "Create it, or replace it if the run passes.")
    ] = False,
    baseline_rotation: Annotated[
        Literal["manual", "auto", "staged"],
        _keep("--baseline-rotation", "manual, auto (on any pass) or staged (within --max-drift).", "MODE"),
    ] = "manual",
    max_drift: Annotated[float, _keep("--max-drift", "From the last approved baseline (0.05).", "X")] = 0.05,
    stale_days: Annotated[Count, _keep("--stale-days", "Warn if the baseline file is older.", "N")] = None,
    task: Annotated[
        list[str] | None, Option("--task", metavar="NAME", help="Only this task of a file.")
    ] = None,
    adapter: Annotated[
        str | None,
        Option("--input-format", "--adapter", metavar="NAME", help="The files' format, if not detected."),
    ] = None,
    config: Annotated[
        Path | None, Option("--config", metavar="FILE", help="Instead of agentdiff.toml.")
    ] = None,
    store: StoreOption = None,
    run_by: RunByOption = None,
    task_by: TaskByOption = None,
) -> None:
    """Compare two files: one run with another step by step, or many runs as cohorts."""
    from agentdiff.api.embedding import semantic_similarity
    from agentdiff.api.policy import read_policy
    from agentdiff.api.rotation import Rotation
    from agentdiff.api.sides import Sides
    from agentdiff.diff.align.options import step_named
    from agentdiff.diff.gates.cohort import parse_gates
    from agentdiff.project.config import current_project
    from agentdiff.project.config import pairs as tables
    from agentdiff.report.formats import format_named

    settings = current_project().config
    configured = tables.read_cli(settings)
    reporting = Reporting(
        format="json" if json else format_named(format or configured.format or "text"),
        output_file=output_file,
        report_json=report_json,
        report_md=report_md,
        report_html=report_html,
        show_values=show_values,
        everything=show_matches,
        similarity="lexical",
    )
    reporting.check()
    if max_cost_delta is None and cost_tolerance is not None:
        max_cost_delta = 100 * (cost_tolerance - 1)
    limits = {
        "max_divergence": max_divergence,
        "max_loops": max_loops,
        "max_cost_delta": max_cost_delta,
        "max_recovery_ratio": max_recovery_ratio,
        "max_wasted_effort": max_wasted_effort,
        "max_tool_repeats": max_tool_repeats,
        "allow_identical_loops": allow_identical_loops or None,
        "allow_changed_arguments": allow_changed_arguments or None,
    }
    options = {
        "match_threshold": match_threshold,
        "fork_threshold": fork_threshold,
        "measure": semantic_similarity(similarity, semantic_model),
        "peer_rules": peer_rules,
        "fork_at": None if at is None else step_named(at),
    }
    policy = read_policy(settings, limits=limits, options=options, scenario=scenario)
    sides = Sides(
        adapter=adapter or tables.read_adapter(settings).name,
        tasks=task or (),
        store=store,
        run_by=run_by,
        task_by=task_by,
    )
    if baseline is None and second is None and configured.baseline and settings.path:
        baseline = settings.path.parent / configured.baseline
    if baseline is None and (second is None or update_baseline):
        raise AgentdiffError(
            "give a baseline and a candidate, or a candidate and --baseline FILE to keep up to date"
        )
    rotation = baseline and Rotation(
        path=baseline, mode=baseline_rotation, by_hand=update_baseline, max_drift=max_drift
    )
    names = (str(baseline or first), second or first)

    head = sides.read(names[1])
    is_pair = len(head.cohort.runs) == 1 and not head.is_suite
    head = head.for_pair() if is_pair else head
    if rotation and not rotation.path.exists():
        _say(rotation.establish(head.cohort.runs, head.file))
        return
    base = sides.read(names[0])
    for warning in (*base.warnings, *head.warnings):
        _say(f"warning: {warning}")
    _warn_if_stale(Path(names[0]), configured.stale_baseline_days if stale_days is None else stale_days)
    if not is_pair:
        if update_baseline or output_file:
            raise AgentdiffError(
                f"--update-baseline and --output-file are for one run, and {names[1]} holds more"
            )
        if not fail_on and (exit_code or fail_on_regression is not None):
            fail_on = ["drift" if exit_code or fail_on_regression else "never"]
        rise = policy.limits.max_cost_delta if policy.limits.needs_cost else None
        reporting = replace(
            reporting,
            fail_on=fail_on,
            similarity=similarity,
            cost_tolerance=None if rise is None else 1 + rise / 100,
            # Results files keep the gate that tracediff applies to them when it is given no flag.
            default_gates="regressions" if head.is_suite else "regression",
        )
        raise Exit(_compare_cohorts(base.cohort, head.cohort, reporting, limits))
    (candidate,) = head.cohort.runs
    report = policy.check(base.for_pair().counterparts(candidate), candidate)
    reporting.deliver_pair(report, names)
    if rotation and (done := rotation.consider(report, policy, head.file)):
        _say(done)
    gated = fail_on_regression or bool(fail_on and parse_gates(fail_on)[0] not in ("never", "none"))
    raise Exit(_status(report, fail_on_regression=gated, on_fork=exit_code))


def _status(report: "PairComparison", *, fail_on_regression: bool, on_fork: bool) -> ExitStatus:
    from agentdiff.model.run import redacted_unalike

    if (fail_on_regression and report.violations) or (on_fork and report.fork_point):
        return ExitStatus.GATE_FAILED
    could_fork = report.alignment.steps and not redacted_unalike((report.baseline, report.candidate))
    if (fail_on_regression and report.unjudged) or (on_fork and not could_fork):
        return ExitStatus.CANNOT_COMPARE
    return ExitStatus.DONE


def _compare_cohorts(
    base: "Cohort", head: "Cohort", reporting: Reporting, limits: dict[str, Any]
) -> ExitStatus:
    from agentdiff.api.cohorts import compare

    _say(f"note: {head.ref} holds {len(head.runs)} runs, so the files are compared as cohorts.")
    for name, limit in limits.items():
        if limit is not None and name != "max_cost_delta":
            _say(f"warning: --{name.replace('_', '-')} is for one pair of runs, so it was not applied.")
    reporting.check()
    return reporting.deliver(compare(base, head, settings=reporting.settings()), base, head)


def _warn_if_stale(path: Path, days: int | None) -> None:
    if (
        days is not None
        and path.is_file()
        and (age := (time.time() - path.stat().st_mtime) / _DAY_SECONDS) > days
    ):
        _say(f"warning: {path} was last written {age:.0f} days ago.")


def _say(message: str) -> None:
    from agentdiff.model.terminal import say

    say(message)
