"""What `agentdiff noise` found, as text."""

from collections.abc import Iterator, Sequence

from agentdiff.diff.noise import Noise
from agentdiff.model.numbers import percent, plural
from agentdiff.model.text import one_line, printable

_LISTED = 8
_TARGETS = {
    "one_task": "one task's runs",
    "all_tasks": "all runs",
    "pass_rate": "pass rate",
    "tokens": "tokens",
}


def noise_text(found: Noise) -> str:
    return printable("\n".join([*_splits(found), *_flaky(found), *_repeats(found)]))


def _splits(found: Noise) -> Iterator[str]:
    temper = "steady" if found.steady else "flaky" if found.flaky else "too few repeats to call steady"
    size = f"{plural(found.runs, 'run')} of {plural(found.tasks, 'repeated task')}"
    yield f"{one_line(found.ref, 60)}: {size}, {temper}"
    if found.replayed:
        yield f"{plural(found.replayed, 'run')} replayed another's model responses, and did not count."
    yield f"Split at random, {found.false_alarms} of {found.splits} comparisons confirmed a change."
    yield from _section("Earlier runs differ from later ones, so the order of running matters", found.drift)


def _flaky(found: Noise) -> Iterator[str]:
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


def _repeats(found: Noise) -> Iterator[str]:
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
    if lines:
        yield f"\n{title}"
        yield from (f"  {one_line(line, 100)}" for line in lines[:_LISTED])
    if len(lines) > _LISTED:
        yield f"  and {len(lines) - _LISTED} more (--format json lists all)"
