"""Looks for an origin's changed text or key in the git diff of the two refs, and lists every match."""

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace
from rapidfuzz import fuzz
from rapidfuzz.distance import Prefix

from agentdiff.diff.report import DiffLine, Edit, Origin
from agentdiff.model.edits import Hunk

_MOST_LINES, _MOST_LINES_OF_EDIT, _MOST_LINES_SOUGHT, _MOST_EDITS = 12, 6, 40, 20
_LONGEST_LINE, _LEAD_IN = 400, 60
_SHORTEST_PHRASE = 12
_SAME_TEMPLATE = 80
"""How alike, in percent, a line of a template is to the line that was made from it."""
_DEFINITION = re.compile(r"\s*(?:export |pub |async )*(?:def|function|func|fn)\b")


def with_edits(origin: Origin, hunks: Sequence[Hunk]) -> Origin:
    """`origin` with its candidate edits, and with no more lines than a report shows."""
    sought = origin.lines[:_MOST_LINES_SOUGHT]
    matches = [(found, hunk) for hunk in hunks if (found := _match(origin, sought, hunk))]
    matches.sort(key=lambda match: -match[0][0])
    edits = tuple(_edit(hunk, offset) for (_, offset), hunk in matches[:_MOST_EDITS])
    lines = (
        DiffLine(
            sign=line.sign,
            text=_clipped(line.text, [other.text for other in sought if other.sign != line.sign]),
            public=origin.kind in ("model", "parameters") or any(_is_in(line, hunk) for _, hunk in matches),
        )
        for line in origin.lines[:_MOST_LINES]
    )
    return replace(
        origin,
        lines=tuple(lines),
        more_lines=len(origin.lines[_MOST_LINES:]),
        edits=edits,
        path=edits[0].path if edits else None,
        line=edits[0].line if edits else None,
    )


def _match(origin: Origin, lines: Sequence[DiffLine], hunk: Hunk) -> tuple[float, int] | None:
    """How well a hunk matches, and the first of its added lines that does."""
    if origin.kind == "model":
        return _match_of_names(lines, hunk)
    score, offsets = 0.0, []
    # A line that was only reflowed or moved within the hunk is on both of its sides.
    for line in lines:
        own, other = (hunk.added, hunk.removed) if line.sign == "+" else (hunk.removed, hunk.added)
        if (found := _likeness(line.text, tuple(own))) > _likeness(line.text, tuple(other)):
            score += found
            if line.sign == "+":
                offsets.append(max(range(len(own)), key=lambda at: _likeness(line.text, (own[at],))))
    if origin.kind != "prompt":
        tool, _, path = (
            origin.subject.partition(".") if origin.kind == "tool_result" else ("", "", origin.subject)
        )
        is_redefined = origin.kind == "tool_definition" and "another definition" in origin.summary
        key = "" if is_redefined else re.split(r"[.\[\]*]+", path.rstrip("[].*"))[-1]
        if key and _mentions(key, [*hunk.added, *hunk.removed]):
            score += 1
            offsets += [at for at, line in enumerate(hunk.added) if _mentions(key, [line])][:1]
        if (name := tool or (origin.subject if is_redefined and not lines else "")) and _is_inside(
            name, hunk
        ):
            score += 0.9
    return (score, min(offsets, default=0)) if score else None


def _match_of_names(lines: Sequence[DiffLine], hunk: Hunk) -> tuple[float, int] | None:
    """Code names a model more briefly than its provider does, which adds a date or a prefix."""
    removed, added = (
        {word: at for at, line in enumerate(own) for word in re.findall(r"[\w.-]{2,}", line)}
        for own in (hunk.removed, hunk.added)
    )
    old, new = (
        [word for word in own.keys() - other.keys() if _names_model(word, line.text)]
        for own, other, line in ((removed, added, lines[0]), (added, removed, lines[1]))
    )
    return (bool(old) + bool(new), min((added[word] for word in new), default=0)) if old or new else None


def _names_model(word: str, model: str) -> bool:
    word = word.removesuffix("-latest")
    is_specific = word == model.rpartition("/")[2] or re.search(r"[\d-]", word.strip("-"))
    return bool(
        is_specific
        and re.search(r"[a-zA-Z]", word)
        and re.search(rf"(?:^|[/:.]){re.escape(word)}(?:$|[-@:])", model)
    )


@lru_cache(maxsize=4096)
def _words(lines: tuple[str, ...]) -> str:
    """Without the quotes, escapes and line breaks that source code puts into a text."""
    return " ".join(re.findall(r"\w+", re.sub(r"\\[nt]|\b[fr](?=[\"'])", " ", " ".join(lines))))


def _likeness(text: str, lines: tuple[str, ...]) -> float:
    """2 if `lines` hold the text, 1 if one of them is a part of it or its template, and otherwise 0."""
    # A line of a schema or a result begins with its path, which the source writes in a way of its own.
    words, source = _words((re.sub(r"^[\w.\[\]*$-]+: (?=\S+ \S)", "", text),)), _words(lines)
    if not words or not source:
        return 0
    if words == source or (" " in words and f" {words} " in f" {source} "):
        return 2
    for own in (_words((line,)) for line in lines[: 2 * _MOST_LINES_SOUGHT]):
        if own == words:
            return 2
        if min(len(own), len(words)) >= _SHORTEST_PHRASE and fuzz.partial_ratio(
            own, words, score_cutoff=_SAME_TEMPLATE
        ):
            return fuzz.partial_ratio(own, words) / 100
    return 0


def _is_in(line: DiffLine, hunk: Hunk) -> bool:
    """Whether every word of the line is in the diff, in order, so that showing it reveals nothing."""
    words = _words((line.text,))
    return (
        bool(words) and f" {words} " in f" {_words(tuple(hunk.added if line.sign == '+' else hunk.removed))} "
    )


def _mentions(name: str, lines: Sequence[str]) -> bool:
    """In any case, and with or without underscores, as `max_tokens` is `maxTokens` elsewhere."""
    pattern = re.compile(rf"(?<![a-z]){re.escape(name).replace('_', '_?')}(?![a-z])", re.IGNORECASE)
    return any(map(pattern.search, lines))


def _is_inside(tool: str, hunk: Hunk) -> bool:
    """Whether a hunk is in the function, or the file, that has the tool's name."""
    definitions = [line for line in hunk.context if _DEFINITION.match(line)]
    return _mentions(tool, [hunk.path, *hunk.removed, *hunk.added, *(definitions[-1:] or hunk.context)])


def _edit(hunk: Hunk, offset: int) -> Edit:
    half = _MOST_LINES_OF_EDIT // 2
    removed = hunk.removed[offset if len(hunk.removed) == len(hunk.added) else 0 :][:half]
    added = hunk.added[offset:][: _MOST_LINES_OF_EDIT - len(removed)]
    return Edit(
        path=hunk.path,
        line=hunk.line + offset,
        lines=(
            *(DiffLine(sign="-", text=_clipped(text, added), public=True) for text in removed),
            *(DiffLine(sign="+", text=_clipped(text, removed), public=True) for text in added),
        ),
    )


def _clipped(text: str, others: Sequence[str]) -> str:
    """A long line is shown from a little before the point where it parts from the other side's."""
    shared = max((Prefix.similarity(text, other) for other in others), default=0)
    if len(text) > _LONGEST_LINE and shared > _LEAD_IN:
        text = "…" + text[shared - _LEAD_IN :]
    return text if len(text) <= _LONGEST_LINE else text[: _LONGEST_LINE - 1] + "…"
