"""Reasons to read a comparison with care. Each check is one function in `CHECKS`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from agentdiff.diff.features.layout import Layout
from agentdiff.diff.features.variables import indices
from agentdiff.diff.report import Note
from agentdiff.model.numbers import percent, plural
from agentdiff.model.run import HIDDEN_CALLS, LOST_BY_STORE, Cohort, Run, redacted_unalike

_SIDES = ("base", "head")
_SAMPLE = 500
_TOLERATED_LOSS = 0.1
"""Runs are not lost at random: a crash loses them. So a loss of this share could hide as large a fall."""
_CONTENT: dict[str, Callable[[Run], Iterable[object]]] = {
    "tool arguments": lambda run: (step.arguments for step in run.steps if step.kind == "tool"),
    "final answers": lambda run: [run.output] if run.error is None else [],
    "system prompts": lambda run: [step.system_prompt for step in run.steps if step.kind == "llm"][:1],
    "token counts": lambda run: [
        run.input_tokens or next((s.input_tokens for s in run.steps if s.kind == "llm"), None)
    ],
    "outcomes": lambda run: [run.passed],
}


@dataclass(frozen=True)
class Sample:
    """The runs as given, and what became of them."""

    given: tuple[Sequence[Run], Sequence[Run]]
    kept: tuple[Sequence[Run], Sequence[Run]]
    """Without replays."""
    shared: int
    """Runs of head that replay one of base."""
    layout: Layout

    @cached_property
    def matched(self) -> tuple[list[Run], list[Run]]:
        runs, is_head = self.layout.runs, self.layout.is_head
        return [runs[at] for at in np.flatnonzero(~is_head).tolist()], [
            runs[at] for at in np.flatnonzero(is_head).tolist()
        ]

    @cached_property
    def whole(self) -> list[int]:
        """The matched runs in which a missing step says something about the agent and not the tracing."""
        sides = self.layout.is_head.tolist()
        return [at for at, run in enumerate(self.layout.runs) if not self.lacks_steps(run, sides[at])]

    def lacks_steps(self, run: Run, side: int) -> bool:
        if run.repeat in self.untraced[side] or LOST_BY_STORE in run.incomplete:
            return True
        return bool(run.incomplete) and not self.gaps_are_usual and _has_holes(run)

    @cached_property
    def gaps_are_usual(self) -> bool:
        """When most runs of both sides have holes, that is how this agent is traced."""
        return all(sum(map(_has_holes, side)) * 2 > len(side) for side in self.matched)

    @cached_property
    def untraced(self) -> list[set[str | None]]:
        """For each side, the repeats in which no run has a step, though the agent calls a model elsewhere."""
        if not any(run.llm_calls for side in self.kept for run in side):
            return [set(), set()]
        found = []
        for side in self.kept:
            traced = {run.repeat for run in side if not _is_empty(run)}
            # One run by itself may really have been answered without a model.
            sizes = Counter(run.repeat for run in side if run.repeat not in traced)
            found.append({repeat for repeat, size in sizes.items() if size > 1 or not traced})
        return found

    @cached_property
    def blind(self) -> bool:
        """Whether one side shows no tool call only because its tracing does not report them.

        Some instrumentors report calls only inside message content, so they vanish when it is not captured.
        """
        shows = [
            (any(run.tool_calls for run in side), any(run.output or run.prompt for run in side))
            for side in self.matched
        ]
        hides_all = any(
            not has_calls and any(HIDDEN_CALLS in run.incomplete for run in side)
            for side, (has_calls, _) in zip(self.matched, shows, strict=True)
        )
        has_any = any(has_calls for has_calls, _ in shows)
        return (hides_all and has_any) or sorted(shows) == [(False, False), (True, True)]

    @cached_property
    def redacted_unalike(self) -> bool:
        return redacted_unalike(self.layout.runs)


def _has_holes(run: Run) -> bool:
    """Dropped attributes leave values unknown, which is handled as such. Dropped spans leave no trace."""
    return any("span" in sign or "record" in sign for sign in run.incomplete)


def _is_empty(run: Run) -> bool:
    return not (run.steps or run.llm_calls or run.input_tokens or run.cost_usd) and run.error is None


def _is_much(lost: int, runs: Sequence[Run]) -> bool:
    return lost >= _TOLERATED_LOSS * len(runs)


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
    for index, (side, runs) in enumerate(zip(_SIDES, sample.kept, strict=True)):
        if faulty := [run for run in runs if run.incomplete]:
            signs = "; ".join(sorted({sign for run in faulty for sign in run.incomplete})[:3])
            summary = f"{len(faulty)} of {plural(len(runs), 'run')} of {side} may be incomplete: {signs}."
            unseen = sum(HIDDEN_CALLS in run.incomplete or sample.lacks_steps(run, index) for run in faulty)
            if any(HIDDEN_CALLS in run.incomplete for run in faulty):
                summary += " Capture message content, or trace the tools."
            yield Note(kind="incomplete", summary=summary, forbids_green=_is_much(unseen, runs))
    lost = np.flatnonzero((layout.count(indices(sample.whole)).min(axis=0) == 0) & layout.active)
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
    ended = [run for run in sample.layout.runs if run.error is None]
    if ended and all(map(_is_empty, ended)) and not any(run.steps for run in sample.layout.runs):
        summary = (
            f"No run shows a model request or a tool call, so what the agent did was not compared. {cure}"
        )
        yield Note(kind="incomplete", summary=summary, forbids_green=True)
    for side, runs, repeats in zip(_SIDES, sample.kept, sample.untraced, strict=True):
        if empty := sum(run.repeat in repeats for run in runs):
            summary = (
                f"{empty} of {plural(len(runs), 'run')} of {side} have no steps, as if tracing failed. {cure}"
            )
            yield Note(kind="incomplete", summary=summary, forbids_green=_is_much(empty, runs))


def _lost_tags(sample: Sample) -> Iterator[Note]:
    """The task is often on the root span alone, which is sent last, so a killed process loses it."""
    matching = sample.layout.matching
    for side, runs, others, only in zip(
        _SIDES, sample.kept, sample.kept[::-1], (matching.base_only, matching.head_only), strict=True
    ):
        if only and not matching.unpaired and all(run.task_source == "tag" for run in others):
            untagged = sum(run.task_source != "tag" and not run.incomplete for run in runs)
            if 0 < untagged < len(runs):
                summary = (
                    f"{untagged} of {plural(len(runs), 'run')} of {side} name no task, though the others do. "
                    "Their outermost span may have been lost."
                )
                yield Note(kind="incomplete", summary=summary, forbids_green=_is_much(untagged, runs))


def _broken_scorers(sample: Sample) -> Iterator[Note]:
    for side, runs in zip(_SIDES, sample.kept, strict=True):
        for name, times in sorted(Counter(name for run in runs for name in run.broken_scorers).items()):
            summary = (
                f"The scorer {name} raised an error in {times} of {plural(len(runs), 'run')} of {side}, "
                "so its judgement of them is unknown."
            )
            yield Note(kind="scorer_error", summary=summary, forbids_green=_is_much(times, runs))


def _nothing_worked(sample: Sample) -> Iterator[Note]:
    if sample.layout.runs and all(run.error is not None for run in sample.layout.runs):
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
    base, head = ({scope for run in side for scope in run.instrumentation} for side in sample.kept)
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
    for what, read in _CONTENT.items():
        known = [
            [value is not None for run in side[:: len(side) // _SAMPLE + 1] for value in read(run)]
            for side in sample.matched
        ]
        if all(known):
            before, after = (sum(side) / len(side) for side in known)
            if abs(after - before) >= 0.5:
                summary = (
                    f"{what.capitalize()} were captured for {percent(before)} of base "
                    f"and {percent(after)} of head. What is missing was not compared."
                )
                yield Note(kind="content_capture", summary=summary, forbids_green=what == "outcomes")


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
        for name, version in {pair for run in runs for pair in run.scorer_versions.items()}:
            found.setdefault(name, set()).add(version)
    for name in sorted(versions[0].keys() & versions[1].keys()):
        if versions[0][name] != versions[1][name]:
            # A version may be a digest of private text, as a suite's is, so it is not quoted.
            kind, what = ("suite", "The suite") if name == "suite" else ("scorer", f"The scorer {name}")
            yield Note(kind=kind, summary=f"{what} differs between the sides.", confounds=True)


def _scorer_set(sample: Sample) -> Iterator[Note]:
    ended = [[run for run in side if run.error is None and not run.broken_scorers] for side in sample.matched]
    names = [{name for run in side for name in run.scores} for side in ended]
    for side, how in enumerate(("removed", "added")):
        others = {run.task for run in ended[1 - side]}
        for name in sorted(names[side] - names[1 - side]):
            # A scorer that skips most runs may miss a whole side by chance.
            tasks = {run.task for run in ended[side] if name in run.scores}
            scored = [name in run.scores for run in ended[side] if run.task in tasks]
            if (tasks & others or sample.layout.matching.unpaired) and sum(scored) >= 0.8 * len(scored):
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
