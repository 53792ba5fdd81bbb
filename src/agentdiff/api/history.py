"""`agentdiff history`: which stored refs or periods to show, as the command and the web view both ask it."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal

import numpy as np
from msgspec.structs import replace

from agentdiff.api.question import Filter, Question
from agentdiff.diff.history.build import Order, build_history
from agentdiff.diff.history.result import Change, History, Point
from agentdiff.diff.report import Note
from agentdiff.diff.stats.arrays import Ints
from agentdiff.model.errors import AgentdiffError, ComparisonError
from agentdiff.model.numbers import plural, some
from agentdiff.model.run import Cohort
from agentdiff.model.table import RunTable
from agentdiff.project.commits import Commit, commits_in, commits_of
from agentdiff.project.git import GitError
from agentdiff.project.refs import RefSummary, resolve_ref
from agentdiff.report.wording import short_ref
from agentdiff.runner.bisect.labels import is_trial
from agentdiff.runs.scan import Reader
from agentdiff.runs.scan.many_refs import runs_of_refs, with_losses

Period = Literal["hour", "day", "week"]

_SECONDS = {"hour": 3600, "day": 86_400, "week": 7 * 86_400}
_FIRST_MONDAY = 4 * 86_400
_MOST_POINTS = 5000


def read_history(
    reader: Reader, names: Sequence[str] = (), *, by: Period | None = None, only: Filter | None = None
) -> History:
    """`names` is a git range, or refs and labels. Without any, it is the history of the current branch."""
    reader.require_data()
    if by and len(names) != 1:
        raise AgentdiffError(
            f"--by {by} shows one ref over time. Name it, as in: history production --by {by}"
        )
    points, order = _points(names, reader)
    if by and len(points) > 1:
        raise AgentdiffError(f"--by {by} shows one ref over time, and {names[0]} has {len(points)}")
    runs, lost = runs_of_refs(reader, [point.ref for point in points])
    if only:
        runs = RunTable.of(only.selection().apply(Cohort(ref=" ".join(names) or "the store", runs=runs)).runs)
    refs = runs.column("ref")
    notes = list(_notes(points, set(refs.values), lost))
    if not runs:
        raise ComparisonError(" ".join(["there are no runs to show.", *(note.summary for note in notes)]))
    if by:
        points, runs, at = _periods(points[0], runs, by)
    else:
        points = [point for point in points if point.ref in refs.values]
        numbers = {point.ref: number for number, point in enumerate(points)}
        at = np.array([numbers[ref] for ref in refs.values], dtype=np.int64)[refs.codes]
    if len(points) > _MOST_POINTS:
        raise AgentdiffError(
            f"that is {len(points):,} points, and the limit is {_MOST_POINTS:,}. Use --since."
        )
    return build_history(points, runs, at, "time" if by else order, notes)


def question_of(history: History, change: Change, only: Filter) -> Question:
    """The comparison of the two sides of a change."""
    base, head = history.refs[change.base], history.refs[change.head]
    base_only, head_only = (Filter(since=point.since, until=point.until) for point in (base, head))
    return Question(base=base.ref, head=head.ref, both=only, base_only=base_only, head_only=head_only)


def _points(names: Sequence[str], reader: Reader) -> tuple[list[Point], Order]:
    stored = reader.refs()
    refs = [summary.ref for summary in sorted(stored, key=lambda summary: summary.first_ns)]
    if len(names) == 1 and ".." in names[0] and names[0] not in refs:
        try:
            commits = commits_in(names[0])
        except GitError as error:
            reason = str(error).partition("fatal: ")[2].split("\n")[0] or str(error)
            raise AgentdiffError(f"git cannot list the range {names[0]}: {reason}") from None
        if not (points := _stored_among(commits, refs, reader)):
            raise ComparisonError(
                f"none of the {plural(len(commits), 'commit')} of {names[0]} has runs in the store. "
                "`agentdiff refs` lists those that have, and `agentdiff exec` records more."
            )
        return points, "commits"
    if names:
        if any(".." in name and name not in refs for name in names):
            raise AgentdiffError("give either one range, such as main~50..main, or refs and labels")
        chosen = [_resolved(name, stored) for name in names]
        return _described(list(dict.fromkeys(chosen))), "none"
    try:
        if len(points := _stored_among(commits_in("HEAD"), refs, reader)) > 1:
            return points, "commits"
    except GitError:
        pass
    return _described([ref for ref in refs if not is_trial(ref)]), "commits"


def _resolved(name: str, stored: Sequence[RefSummary]) -> str:
    """A label alone stands for the newest ref that has it, and `LABEL@main` for the one at that commit."""
    if any(summary.ref == name for summary in stored):
        return name
    label, _, revision = name.rpartition("@")
    commits = [
        replace(s, ref=s.ref.removeprefix(f"{label}@")) for s in stored if s.ref.startswith(f"{label}@")
    ]
    if label and commits:
        return f"{label}@{resolve_ref(revision, commits)}"
    return next((s.ref for s in stored if s.ref.startswith(f"{name}@")), None) or resolve_ref(name, stored)


def _stored_among(commits: Sequence[Commit], refs: Sequence[str], reader: Reader) -> list[Point]:
    """A commit may be stored under its hash, the start of its hash, or a tag."""
    possible = (
        name
        for commit in commits
        for name in (*(commit.hash[:size] for size in range(7, len(commit.hash) + 1)), *commit.branches)
    )
    refs = [*refs, *with_losses(reader, possible)]
    spellings = {ref.lower(): ref for ref in refs}
    sizes = sorted({len(ref) for ref in refs if len(ref) >= 7}, reverse=True)
    points = []
    for commit in commits:
        own = (*(commit.hash[:size] for size in sizes), *map(str.lower, commit.branches))
        if ref := next(filter(None, map(spellings.get, own)), None):
            points.append(_point(ref, commit))
    return points


def _described(refs: Sequence[str]) -> list[Point]:
    commits = commits_of(refs)
    labels = [ref.rpartition("@")[0] for ref in refs]
    points = [_point(ref, commits.get(ref)) for ref in refs]
    # Where labels tell the refs apart, they are the better names.
    return [
        replace(point, name=label) if label and labels.count(label) == 1 else point
        for point, label in zip(points, labels, strict=True)
    ]


def _point(ref: str, commit: Commit | None) -> Point:
    label, at, rest = ref.rpartition("@")
    point = Point(ref=ref, name=f"{label}{at}{short_ref(rest)}")
    return replace(point, subject=commit.subject, branches=commit.branches) if commit else point


def _periods(whole: Point, runs: RunTable, by: Period) -> tuple[list[Point], RunTable, Ints]:
    """The periods that have runs, in UTC, then the runs that have a time, and the period of each."""
    runs, length = runs.take(runs.known("start_ns")), _SECONDS[by]
    numbers, at = np.unique((runs.numbers("start_ns") / 1e9 - _FIRST_MONDAY) // length, return_inverse=True)
    points = []
    for start in (numbers * length + _FIRST_MONDAY).tolist():
        since, until = (datetime.fromtimestamp(each, UTC) for each in (start, start + length))
        name = f"{since:%Y-%m-%d %H:%M}" if by == "hour" else f"{since:%Y-%m-%d}"
        points.append(Point(ref=whole.ref, name=name, since=since.isoformat(), until=until.isoformat()))
    return points, runs, at


def _notes(points: Sequence[Point], with_runs: set[str], lost: Mapping[str, Sequence[str]]) -> Iterator[Note]:
    for point in points:
        if point.ref in lost:
            yield Note(kind="lost", summary=f"{point.name}: {' '.join(lost[point.ref])}", forbids_green=True)
    if empty := [point.name for point in points if point.ref not in with_runs]:
        yield Note(kind="no_runs", summary=f"Left out, with records but no run to show: {some(empty)}.")
