"""`agentdiff noise`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from agentdiff.cli.options import EngineOption, RunByOption, StoreOption, TaskByOption
from agentdiff.numbers import percent, plural

if TYPE_CHECKING:
    from agentdiff.verdicts.noise import Noise

_LISTED = 8
_TARGETS = {
    "one_task": "one task's runs",
    "all_tasks": "all runs",
    "pass_rate": "pass rate",
    "tokens": "tokens",
}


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
) -> None:
    """Split one ref against itself: what is flaky, and how many repeats a change needs."""
    from dataclasses import replace

    import msgspec

    from agentdiff.cli.reading import reading
    from agentdiff.config.accepted import read_settings
    from agentdiff.terminal import printable, working
    from agentdiff.verdicts.noise import measure_noise
    from agentdiff.verdicts.selection import Selection

    selection, settings = Selection.parse(where or ()), replace(read_settings(), unpaired=unpaired)
    with reading(
        store, run_by=run_by, task_by=task_by, attributes=selection.attributes, engine=engine
    ) as reader:
        cohort = selection.apply(reader.cohort(ref))
    with working(f"Splitting {len(cohort.runs):,} runs"):
        found = measure_noise(cohort, settings, change / 100, show_values=show_values or format == "text")
    if format == "json":
        print(msgspec.json.format(msgspec.json.encode(found)).decode())
    else:
        print(printable("\n".join([*_splits(found), *_flaky(found), *_repeats(found)])))


def _splits(found: "Noise") -> Iterator[str]:
    from agentdiff.terminal import one_line

    temper = "steady" if found.steady else "flaky" if found.flaky else "too few repeats to call steady"
    size = f"{plural(found.runs, 'run')} of {plural(found.tasks, 'repeated task')}"
    yield f"{one_line(found.ref, 60)}: {size}, {temper}"
    if found.replayed:
        yield f"{plural(found.replayed, 'run')} replayed another's model responses, and did not count."
    yield f"Split at random, {found.false_alarms} of {found.splits} comparisons confirmed a change."
    yield from _section("Earlier runs differ from later ones, so the order of running matters", found.drift)


def _flaky(found: "Noise") -> Iterator[str]:
    yield from _section(
        "Tasks that both pass and fail",
        [f"{task.passes}/{task.runs} passed: {task.task}" for task in found.flaky_tasks],
    )
    yield from _section(
        "What varies between repeats",
        [
            f"{flake.subject} ({flake.kind}) in "
            + (plural(len(flake.tasks), "task") if flake.tasks[1:] else flake.tasks[0])
            for flake in found.flaky
            if flake.kind != "pass_rate"
        ],
    )
    yield from _section("Volatile, and so ignored", found.volatile)
    yield from _section(
        "Spread within a task (one standard deviation)",
        [f"{name} ±{percent(size)}" for name, size in found.variation.items()],
    )


def _repeats(found: "Noise") -> Iterator[str]:
    yield "\nSmallest change that is confirmed 4 times in 5 (- is none)"
    yield "  repeats" + "".join(f"{title:>17}" for title in _TARGETS.values())
    for repeats, power in found.detectable.items():
        sizes = [getattr(power, target) for target in _TARGETS]
        yield f"  {repeats:>7}" + "".join(f"{percent(size) if size else '-':>17}" for size in sizes)
    needs = [
        f"{_TARGETS[target]}: {repeats:,}" for target, repeats in found.repeats_needed.items() if repeats
    ]
    yield from _section(
        f"Repeats on each side for a change of {100 * found.change:g}% in", needs or ["anything: over 5,000"]
    )


def _section(title: str, lines: Sequence[str]) -> Iterator[str]:
    from agentdiff.terminal import one_line

    if lines:
        yield f"\n{title}"
        yield from (f"  {one_line(line, 100)}" for line in lines[:_LISTED])
    if len(lines) > _LISTED:
        yield f"  and {len(lines) - _LISTED} more (--format json lists all)"
