"""The causes of a report in the words that every format shares, as plain text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from agentdiff.diff import Report
from agentdiff.diff.report import Cause, DiffLine, Failures, Origin
from agentdiff.model import numbers

LEADING = 5
"""So many causes are on the first screen of every format."""


@dataclass(frozen=True)
class ToldOrigin:
    summary: str
    places: str
    """Where the git diff holds the change, such as `prompt.md:4`."""
    lines: Sequence[DiffLine] = ()
    more_lines: int = 0
    is_repeat: bool = False
    """An earlier cause has this origin too, and has shown its lines."""

    def first(self, most: int | None) -> tuple[list[DiffLine], str]:
        """So many lines, with both signs among them if there are both, and a word on the rest."""
        seen = Counter[str]()
        turns = []
        for line in self.lines:
            seen[line.sign] += 1
            turns.append(seen[line.sign])
        chosen = sorted(sorted(range(len(turns)), key=turns.__getitem__)[:most])
        rest = len(self.lines) - len(chosen) + self.more_lines
        more = f"… {numbers.plural(rest, 'more line' if chosen else 'hidden line')}" if rest else ""
        return [self.lines[at] for at in chosen], more


@dataclass(frozen=True)
class ToldCause:
    number: int
    cause: Cause
    failures: str
    """Such as `7 of the 16 new failures`. Empty if it has no link to them."""
    change: str
    """Its size, and how sure that is."""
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
            change=f"{cause.change} ({cause.evidence or 'not confirmed'})",
            details=_details(cause),
            origins=[_origin(o, first_under.setdefault(o, number), number) for o in cause.origins],
        )
        for number, cause in enumerate(report.causes, 1)
    ]


def share_of_failures(failures: Failures) -> str:
    return f"{failures.explained:,} of the {numbers.plural(failures.of, 'new failure')}"


def unexplained(report: Report) -> str:
    """The new failures that no cause accounts for."""
    failures = report.failures
    if failures is None or failures.explained >= failures.of:
        return ""
    if not failures.explained:
        return f"No behaviour explains the {numbers.plural(failures.of, 'new failure')}."
    return f"No behaviour explains {failures.of - failures.explained:,} of the {failures.of:,} new failures."


def caveat(report: Report) -> str:
    """What the figures of the causes cover, and what they do not prove."""
    if not report.causes:
        return ""
    linked = any(cause.failures for cause in report.causes)
    return "Counts cover all matched tasks." + (" A link to failures is association, not proof." * linked)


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
    if origin.edits and not origin.lines:
        return ToldOrigin(origin.summary, places, origin.edits[0].lines)
    return ToldOrigin(origin.summary, places, origin.lines, origin.more_lines)
