"""Reasons to read a comparison with care. Each check is one function in `CHECKS`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from agentdiff.diff.features.layout import Layout
from agentdiff.diff.report import Note
from agentdiff.diff.stats.arrays import Bools, Ints, starts_of
from agentdiff.model.numbers import percent, plural
from agentdiff.model.run import HIDDEN_CALLS, LOST_BY_STORE, Cohort
from agentdiff.model.summaries import tool_call_count
from agentdiff.model.table import RunTable

_SIDES = ("base", "head")
_TOLERATED_LOSS = 0.1
"""Runs are not lost at random: a crash loses them. So a loss of this share could hide as large a fall."""


class Coverage:
    """How much of each of some runs was recorded."""

    def __init__(self, runs: RunTable) -> None:
        self.runs, self.signs, self.repeats = runs, runs.column("incomplete"), runs.column("repeat")
        self.incomplete = self.signs.test(bool)
        self.hides_calls = self.signs.test(lambda signs: HIDDEN_CALLS in signs)
        # Dropped attributes leave values unknown, which is handled as such. Dropped spans leave no trace.
        self.has_holes = self.signs.test(
            lambda signs: any("span" in sign or "record" in sign for sign in signs)
        )
        self.failed = runs.known("error")
        self.empty = (runs.step_counts == 0) & ~self.failed
        if self.empty.any():
            for total in ("llm_calls", "input_tokens", "cost_usd"):
                self.empty &= np.nan_to_num(runs.numbers(total)) == 0


@dataclass(frozen=True)
class Sample:
    """The runs as given, and what became of them."""

    given: tuple[RunTable, RunTable]
    kept: tuple[RunTable, RunTable]
    """Without replays."""
    shared: int
    """Runs of head that replay one of base."""
    layout: Layout

    @cached_property
    def of_kept(self) -> list[Coverage]:
        return list(map(Coverage, self.kept))

    @cached_property
    def of_matched(self) -> Coverage:
        return Coverage(self.layout.runs)

    @cached_property
    def sides(self) -> tuple[Bools, Bools]:
        """Which of the matched runs are base's, and which are head's."""
        return ~self.layout.is_head, self.layout.is_head

    @cached_property
    def whole(self) -> Ints:
        """The matched runs in which a missing step says something about the agent and not the tracing."""
        base, head = (self.lack_steps(self.of_matched, side) for side in (0, 1))
        return np.flatnonzero(~np.where(self.layout.is_head, head, base))

    def lack_steps(self, runs: Coverage, side: int) -> Bools:
        lost = runs.repeats.test(self.untraced[side].__contains__)
        lost |= runs.signs.test(lambda signs: LOST_BY_STORE in signs)
        return lost if self.gaps_are_usual else lost | runs.has_holes

    @cached_property
    def gaps_are_usual(self) -> bool:
        """When most runs of both sides have holes, that is how this agent is traced."""
        return all(self.of_matched.has_holes[side].sum() * 2 > side.sum() for side in self.sides)

    @cached_property
    def untraced(self) -> list[set[str | None]]:
        """For each side, the repeats in which no run has a step, though the agent calls a model elsewhere."""
        some_are_empty = any(side.empty.any() for side in self.of_kept)
        if not some_are_empty or not any((side.numbers("llm_calls") > 0).any() for side in self.kept):
            return [set(), set()]
        found = []
        for side in self.of_kept:
            sizes, traced = np.bincount(side.repeats.codes), np.bincount(side.repeats.codes, ~side.empty)
            # One run by itself may really have been answered without a model.
            silent = (traced == 0) & ((sizes > 1) | side.empty.all())
            found.append(set(compress(side.repeats.values, silent)))
        return found

    @cached_property
    def blind(self) -> bool:
        """Whether one side shows no tool call only because its tracing does not report them.

        Some instrumentors report calls only inside message content, so they vanish when it is not captured.
        """
        calls = self.layout.runs.numbers(tool_call_count)
        without = [side for side in self.sides if not calls[side].any()]
        if len(without) != 1:
            return False

        def has_text(side: Bools) -> bool:
            return any(
                any(self.layout.runs.take(side).column(field).values) for field in ("output", "prompt")
            )

        [side] = without
        return bool(self.of_matched.hides_calls[side].any()) or (not has_text(side) and has_text(~side))

    @cached_property
    def redacted_unalike(self) -> bool:
        return len(self.layout.runs.column("fingerprint_key").values) > 1


def could_hide_a_change(lost: int, runs: int) -> bool:
    """Whether losing `lost` of a side's `runs` keeps the verdict from being green."""
    return bool(lost >= _TOLERATED_LOSS * runs)


def notes_on_cohorts(base: Cohort, head: Cohort) -> Iterator[Note]:
    """What the reader of the store knows about each side, and the runs themselves do not show."""
    for side, cohort in zip(_SIDES, (base, head), strict=True):
        for loss in cohort.lost:
            yield Note(kind="lost_data", summary=f"Data of {side} was lost. {loss}", forbids_green=True)
        if cohort.one_in > 1:
            summary = (
                f"{side} is a sample of about 1 run in {cohort.one_in}, and so are its counts. "
                "Without --sample, every run is compared."
            )
            yield Note(kind="sampled", summary=summary)


def _task_mix(sample: Sample) -> Iterator[Note]:
    layout, matching = sample.layout, sample.layout.matching
    unit = "group" if matching.unpaired else "task"
    if not matching.matched:
        cure = "" if matching.unpaired else " Name tasks with --task-by, or pool the runs with --unpaired."
        yield Note(kind="task_mix", summary=f"No {unit} ran on both sides.{cure}", forbids_green=True)
    for side, only in zip(_SIDES, (matching.base_only, matching.head_only), strict=True):
        if only:
            summary = f"{plural(len(only), unit)} ran only in {side}, and could not be compared."
            yield Note(kind="task_mix", summary=summary, tasks=only)
    if matching.matched:
        shares = layout.sizes / layout.sizes.sum(axis=1, keepdims=True)
        if np.abs(shares[0] - shares[1]).sum() / 2 > 0.2:
            summary = f"The mix of {unit}s differs between the sides. Findings allow for that; totals do not."
            yield Note(kind="task_mix", summary=summary)


def _pooling(sample: Sample) -> Iterator[Note]:
    if sample.layout.matching.unpaired:
        summary = (
            "Runs are pooled by agent, not paired by task, so a change in traffic reads as a change too."
        )
        yield Note(kind="unpaired", summary=summary)


def _incomplete(sample: Sample) -> Iterator[Note]:
    layout = sample.layout
    for index, (side, kept) in enumerate(zip(_SIDES, sample.of_kept, strict=True)):
        if faulty := int(kept.incomplete.sum()):
            signs = "; ".join(sorted(set().union(*kept.signs.values))[:3])
            summary = f"{faulty} of {plural(len(kept.runs), 'run')} of {side} may be incomplete: {signs}."
            unseen = int((kept.incomplete & (kept.hides_calls | sample.lack_steps(kept, index))).sum())
            if kept.hides_calls.any():
                summary += " Capture message content, or trace the tools."
            yield Note(
                kind="incomplete", summary=summary, forbids_green=could_hide_a_change(unseen, len(kept.runs))
            )
    lost = np.flatnonzero((layout.count(sample.whole).min(axis=0) == 0) & layout.active)
    if len(lost):
        summary = (
            f"In {plural(len(lost), 'task')}, one side has no complete run, so only outcomes were compared."
        )
        yield Note(
            kind="incomplete",
            summary=summary,
            forbids_green=True,
            tasks=tuple(layout.names[at] for at in lost),
        )


def _no_steps(sample: Sample) -> Iterator[Note]:
    cure = "`agentdiff doctor` says what arrived."
    matched = sample.of_matched
    if matched.empty.any() and (matched.empty | matched.failed).all() and not matched.runs.step_counts.any():
        summary = (
            f"No run shows a model request or a tool call, so what the agent did was not compared. {cure}"
        )
        yield Note(kind="incomplete", summary=summary, forbids_green=True)
    for side, runs, repeats in zip(_SIDES, sample.kept, sample.untraced, strict=True):
        if empty := int(runs.column("repeat").test(repeats.__contains__).sum()):
            summary = (
                f"{empty} of {plural(len(runs), 'run')} of {side} have no steps, as if tracing failed. {cure}"
            )
            yield Note(
                kind="incomplete", summary=summary, forbids_green=could_hide_a_change(empty, len(runs))
            )


def _lost_tags(sample: Sample) -> Iterator[Note]:
    """The task is often on the root span alone, which is sent last, so a killed process loses it."""
    matching = sample.layout.matching
    for side, kept, others, only in zip(
        _SIDES, sample.of_kept, sample.kept[::-1], (matching.base_only, matching.head_only), strict=True
    ):
        if only and not matching.unpaired and set(others.column("task_source").values) <= {"tag"}:
            runs = kept.runs
            untagged = int((runs.column("task_source").test("tag".__ne__) & ~kept.incomplete).sum())
            if 0 < untagged < len(runs):
                summary = (
                    f"{untagged} of {plural(len(runs), 'run')} of {side} name no task, though the others do. "
                    "Their outermost span may have been lost."
                )
                yield Note(
                    kind="incomplete", summary=summary, forbids_green=could_hide_a_change(untagged, len(runs))
                )


def _broken_scorers(sample: Sample) -> Iterator[Note]:
    for side, runs in zip(_SIDES, sample.kept, strict=True):
        broken = runs.column("broken_scorers")
        for name in sorted(set().union(*broken.values)):
            times = int(broken.test({name}.issubset).sum())
            summary = (
                f"The scorer {name} raised an error in {times} of {plural(len(runs), 'run')} of {side}, "
                "so its judgement of them is unknown."
            )
            yield Note(
                kind="scorer_error", summary=summary, forbids_green=could_hide_a_change(times, len(runs))
            )


def _nothing_worked(sample: Sample) -> Iterator[Note]:
    if sample.layout.runs and sample.of_matched.failed.all():
        summary = "Every run of both sides ended in an error, so the agent's work was not compared."
        yield Note(kind="errors", summary=summary, forbids_green=True)


def _replays(sample: Sample) -> Iterator[Note]:
    for side, given, kept in zip(_SIDES, sample.given, sample.kept, strict=True):
        if replayed := len(given) - len(kept):
            summary = (
                f"{replayed} of {plural(len(given), 'run')} of {side} replay another's model responses, "
                "and count once. Turn off the response cache or the cassettes."
            )
            yield Note(kind="replayed", summary=summary)
    if sample.shared:
        summary = (
            f"{plural(sample.shared, 'run')} of head replay responses of base, so cannot differ from it."
        )
        yield Note(kind="replayed", summary=summary)


def _instrumentation(sample: Sample) -> Iterator[Note]:
    base, head = (set().union(*side.column("instrumentation").values) for side in sample.kept)
    if base and head and base != head:
        before, after = (", ".join(sorted(scopes)) or "(none)" for scopes in (base - head, head - base))
        summary = f"The instrumentation differs, and may count differently: {before} → {after}."
        yield Note(kind="instrumentation", summary=summary)


def _content_capture(sample: Sample) -> Iterator[Note]:
    if sample.blind:
        summary = (
            "One side has no message content and no tool calls. Calls may be hidden, so none were compared."
        )
        yield Note(kind="content_capture", summary=summary, forbids_green=True)
    base, head = (_captured(sample.layout.runs.take(side)) for side in sample.sides)
    for what in base:
        if len(base[what]) and len(head[what]):
            before, after = float(base[what].mean()), float(head[what].mean())
            if abs(after - before) >= 0.5:
                summary = (
                    f"{what.capitalize()} were captured for {percent(before)} of base "
                    f"and {percent(after)} of head. What is missing was not compared."
                )
                yield Note(kind="content_capture", summary=summary, forbids_green=what == "outcomes")


def _captured(runs: RunTable) -> dict[str, Bools]:
    """For each kind of content, whether it is known in each of the places where it could be."""
    steps = runs.steps()
    kinds = steps.column("kind")
    requests = steps.take(kinds.test("llm".__eq__))
    firsts = requests.take(starts_of(requests.run))
    has_tokens = runs.numbers("input_tokens") > 0
    has_tokens[firsts.run] |= firsts.known("input_tokens")
    return {
        "tool arguments": steps.take(kinds.test("tool".__eq__)).known("arguments"),
        "final answers": runs.known("output")[~runs.known("error")],
        "system prompts": firsts.known("system_prompt"),
        "token counts": has_tokens,
        "outcomes": runs.known("passed"),
    }


def _redaction(sample: Sample) -> Iterator[Note]:
    if sample.redacted_unalike:
        summary = (
            "The runs were not all redacted with one fingerprint key, so arguments, answers and prompts "
            "were not compared."
        )
        yield Note(kind="redaction", summary=summary, forbids_green=True)


def _scorer_versions(sample: Sample) -> Iterator[Note]:
    versions: list[dict[str, set[str]]] = [{}, {}]
    for runs, found in zip(sample.given, versions, strict=True):
        used = runs.column("scorer_versions").values
        for name, version in {pair for own in used for pair in own.items()}:
            found.setdefault(name, set()).add(version)
    for name in sorted(versions[0].keys() & versions[1].keys()):
        if versions[0][name] != versions[1][name]:
            # A version may be a digest of private text, as a suite's is, so it is not quoted.
            kind, what = ("suite", "The suite") if name == "suite" else ("scorer", f"The scorer {name}")
            yield Note(kind=kind, summary=f"{what} differs between the sides.", confounds=True)


def _scorer_set(sample: Sample) -> Iterator[Note]:
    runs = sample.layout.runs
    scorers = runs.column("scores").map(frozenset)
    if not any(scorers.values):
        return
    is_scorable = ~(sample.of_matched.failed | runs.column("broken_scorers").test(bool))
    ended, task = [side & is_scorable for side in sample.sides], runs.column("task").codes
    names = [frozenset().union(*scorers.take(side).values) for side in ended]
    for side, how in enumerate(("removed", "added")):
        for name in sorted(names[side] - names[1 - side]):
            # A scorer that skips most runs may miss a whole side by chance.
            scored = scorers.test({name}.issubset) & ended[side]
            in_its_tasks = np.isin(task, task[scored])
            is_comparable = (in_its_tasks & ended[1 - side]).any() or sample.layout.matching.unpaired
            if is_comparable and scored.sum() >= 0.8 * (in_its_tasks & ended[side]).sum():
                yield Note(kind="scorer", summary=f"The scorer {name} was {how}.", confounds=True)


CHECKS: tuple[Callable[[Sample], Iterable[Note]], ...] = (
    _scorer_versions,
    _scorer_set,
    _task_mix,
    _pooling,
    _incomplete,
    _no_steps,
    _lost_tags,
    _broken_scorers,
    _nothing_worked,
    _replays,
    _instrumentation,
    _content_capture,
    _redaction,
)
