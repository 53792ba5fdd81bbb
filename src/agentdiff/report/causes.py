"""The causes of a report in the words that every format shares, as plain text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace
from rapidfuzz.distance import Prefix

from agentdiff.diff import Finding, Report
from agentdiff.diff.report import Cause, DiffLine, Failures, Origin
from agentdiff.model import numbers

LEADING = 5
"""So many causes are on the first screen of every format."""
_LEAD_IN = 30


@dataclass(frozen=True)
class ToldOrigin:
    summary: str
    places: str
    """Where the git diff holds the change, such as `prompt.md:4`."""
    lines: Sequence[DiffLine] = ()
    more_lines: int = 0
    is_repeat: bool = False
    """An earlier cause has this origin too, and has shown its lines."""

    def first(self, most: int | None, room: int) -> tuple[list[DiffLine], str]:
        """So many lines, with both signs among them if there are both, and a word on the rest.

        A line longer than `room` loses the beginning that it shares with a line of the other side.
        """
        seen = Counter[str]()
        turns = []
        for line in self.lines:
            seen[line.sign] += 1
            turns.append(seen[line.sign])
        chosen = sorted(sorted(range(len(turns)), key=turns.__getitem__)[:most])
        rest = len(self.lines) - len(chosen) + self.more_lines
        more = f"… {numbers.plural(rest, 'more line' if chosen else 'hidden line')}" if rest else ""
        return [self._from_difference(self.lines[at], room) for at in chosen], more

    def _from_difference(self, line: DiffLine, room: int) -> DiffLine:
        rivals = [other.text for other in self.lines if other.sign != line.sign]
        shared = max((Prefix.similarity(line.text, rival) for rival in rivals), default=0)
        longest = max(len(text) for text in (line.text, *rivals) if text[:shared] == line.text[:shared])
        if longest <= room or shared <= 2 * _LEAD_IN:
            return line
        start = line.text.find(" ", shared - _LEAD_IN, shared) + 1 or shared - _LEAD_IN
        return replace(line, text=f"…{line.text[start:]}")


@dataclass(frozen=True)
class ToldCause:
    number: int
    cause: Cause
    failures: str
    """Such as `7 of the 16 new failures`. Empty if it has no link to them."""
    change: str
    """Its size, and how sure that is."""
    tasks: Sequence[str]
    """Those worth naming: the tasks of its failures, or the one task that its figures cover."""
    details: Sequence[str]
    origins: Sequence[ToldOrigin]

    @property
    def confirmed(self) -> bool:
        return self.cause.evidence == "confirmed"


def told(report: Report) -> list[ToldCause]:
    """Worst first. An origin that several causes share is shown in full under the first of them."""
    first_under: dict[Origin, int] = {}
    return [
        ToldCause(
            number,
            cause,
            failures=share_of_failures(cause.failures) if cause.failures else "",
            change=f"{cause.change}{_scope(cause, report)} ({cause.evidence or 'not confirmed'})",
            tasks=cause.tasks if len(report.tasks) > 1 and (cause.failures or len(cause.tasks) == 1) else (),
            details=_details(cause),
            origins=[_origin(o, first_under.setdefault(o, number), number) for o in cause.origins],
        )
        for number, cause in enumerate(report.causes, 1)
    ]


def untold(report: Report) -> list[Finding]:
    """The findings that are part of no cause, such as a fall in pass rate or a broken rule."""
    ids = {finding_id for cause in report.causes for finding_id in cause.findings}
    return [finding for finding in report.findings if finding.id not in ids]


def share_of_failures(failures: Failures) -> str:
    return f"{failures.explained:,} of the {numbers.plural(failures.of, 'new failure')}"


def unexplained(report: Report) -> str:
    """The new failures that no cause accounts for."""
    failures = report.failures
    if failures is None or failures.explained >= failures.of:
        return ""
    count = numbers.plural(failures.of, "new failure")
    which = f"{failures.of - failures.explained:,} of the {count}" if failures.explained else f"the {count}"
    return f"No behaviour explains {which}" + (
        f" (fails with: {report.fails_with})." if report.fails_with else "."
    )


def caveat(report: Report) -> str:
    """What the figures of the causes cover, and what they do not prove."""
    sentences = []
    if len(report.tasks) > 1 and any(cause.evidence for cause in report.causes):
        sentences.append("A change covers all tasks, unless one alone is named.")
    if any(cause.failures for cause in report.causes):
        sentences.append(
            "Failing and passing runs are head's, in tasks that base passed; a link to them is association."
        )
    return " ".join(sentences)


def _scope(cause: Cause, report: Report) -> str:
    """Figures beside the name of one task would read as that task's, so they say if they are not."""
    if not cause.evidence or len(cause.tasks) != 1 or len(report.tasks) == 1 or "task" in cause.change:
        return ""
    own = [
        f
        for f in report.findings
        if f.id in cause.findings and (f.kind, f.subject) == (cause.kind, cause.subject)
    ]
    return "" if all(finding.task is not None for finding in own) else " over all tasks"


def _details(cause: Cause) -> list[str]:
    labelled = {
        "For example": cause.example,
        "Fails with": cause.fails_with,
        "In the same runs": "; ".join(cause.also),
    }
    return [f"{label}: {text}" for label, text in labelled.items() if text]


def _origin(origin: Origin, first: int, number: int) -> ToldOrigin:
    places = numbers.some([f"{edit.path}:{edit.line}" for edit in origin.edits])
    if first < number:
        return ToldOrigin(f"{origin.summary} (as under {first})", places, is_repeat=True)
    if origin.kind == "model" and [line.sign for line in origin.lines] == ["-", "+"]:
        return ToldOrigin(f"{origin.summary}: {' → '.join(line.text for line in origin.lines)}", places)
    if origin.edits and not origin.lines:
        return ToldOrigin(origin.summary, places, origin.edits[0].lines)
    return ToldOrigin(origin.summary, places, origin.lines, origin.more_lines)
