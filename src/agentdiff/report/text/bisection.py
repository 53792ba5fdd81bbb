"""A bisection in the terminal: the change, the commit, the edit, and how sure each is."""

from collections.abc import Iterator

from rich.text import Text

from agentdiff.diff.bisect.result import Bisection, Candidate, Edit
from agentdiff.model.numbers import dollars, percent, plural, some
from agentdiff.model.text import printable
from agentdiff.report.text.layout import Layout
from agentdiff.report.wording import short_ref

_MOST_CANDIDATES, _MOST_EDITS, _LONGEST_LINE = 8, 40, 400
_HEADLINES = {
    "not_reproduced": "The change does not reproduce, so no commit is blamed.",
    "not_in_range": "No commit of bad's made the change. It was there when the branches parted.",
    "unsettled": "The runs cannot tell which of these commits made the change.",
    "spend": "Stopped at --max-spend. Run the command again to go on from here.",
    "interrupted": "Interrupted. Run the command again to go on from here.",
}


def lines_of(result: Bisection, width: int) -> list[Text]:
    layout = Layout(width, most_lines=None)

    def entry(heading: str, text: str, style: str = "") -> list[Text]:
        return layout.paragraph(text, style, Text(f"{heading:<11}", "dim"))

    lines = layout.paragraph(_HEADLINES[result.status], "bold yellow") if result.status in _HEADLINES else []
    if result.change:
        lines += entry("Change", result.change.summary, "bold")
    if result.change and result.at_good and result.at_bad:
        good, bad = (f"{side.shown}/{side.repeats}" for side in (result.at_good, result.at_bad))
        where = f"of {some(result.change.tasks)} at {short_ref(result.good)}"
        lines += entry(
            "", f"Shown by {good} repeats {where}, and by {bad} at {short_ref(result.bad)}.", "dim"
        )
    elif result.status == "not_reproduced":
        lines += entry(
            "Change", f"None was found between {short_ref(result.good)} and {short_ref(result.bad)}."
        )
    if result.led_by:
        lines += entry("Led by", result.led_by.summary)
    if result.status == "found":
        best = result.candidates[0]
        among = f"{percent(best.probability)} among {plural(result.commits, 'commit')}"
        lines += entry(
            "Commit", f"{_named(best)} ({among if result.commits > 1 else 'the only one'})", "bold"
        )
    else:
        for at, each in enumerate(result.candidates[:_MOST_CANDIDATES]):
            lines += entry("" if at else "Candidates", f"{percent(each.probability)} {_named(each)}")
    if result.edits:
        lines += [Text(), *_diff(result.edits), Text(), *entry(*_confirmation(result))]
    if result.skipped:
        lines += entry("Skipped", f"{some([short_ref(each) for each in result.skipped], 6)}: did not run.")
    for note in result.notes:
        lines += entry("Note", note, "yellow")
    used = [plural(result.repeats, "repeat")]
    used += [f"{result.reused_repeats} more from the cache"] if result.reused_repeats else []
    if result.known_spend_usd:
        used.append(("" if result.spent_usd else "at least ") + dollars(result.known_spend_usd))
    lines += entry("Took", ", ".join(used), "dim")
    for line in lines:
        line.rstrip()
    return lines


def _named(candidate: Candidate) -> str:
    return f"{short_ref(candidate.commit)} {candidate.subject}" + (
        "" if candidate.runs else " [does not run]"
    )


def _diff(edits: tuple[Edit, ...]) -> Iterator[Text]:
    previous = None
    for edit in edits[:_MOST_EDITS]:
        if edit.line is None:
            yield Text(printable(f"{edit.path}: {edit.remark}"), "bold")
        elif previous != (edit.path, edit.line):
            yield Text(printable(f"{edit.path}:{edit.line}"), "bold")
        previous = edit.path, (edit.line or 0) + len(edit.added)
        for sign, texts, style in (("-", edit.removed, "red"), ("+", edit.added, "green")):
            for text in texts:
                cut = text[:_LONGEST_LINE] + ("…" if len(text) > _LONGEST_LINE else "")
                yield Text(printable(f"{sign} {cut}"), style)
    if len(edits) > _MOST_EDITS:
        yield Text(f"and {len(edits) - _MOST_EDITS:,} more lines, in --format json", "dim")


def _confirmation(result: Bisection) -> tuple[str, str, str]:
    edits = "this edit" if len(result.edits) == 1 else "these edits"
    if (check := result.confirmation) is None:
        return "Unproven", f"No version without {edits} could be run to the end.", "yellow"
    where = short_ref(result.bad) if check.at == "bad" else "the commit"
    counts = f"{check.shown}/{check.repeats} fresh repeats show the change"
    if check.holds:
        return "Confirmed", f"Without {edits}, {where} behaves as before: {counts}.", "green"
    return "Unproven", f"Without {edits}, {where} does not behave as before: {counts}.", "yellow"
