"""From stored rows to unpriced runs. Every engine, and records that are in no store, go through this."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from msgspec import Struct

from agentdiff.runs.assemble import Assembled, Fragment, Options, Row, assemble_trace, join_fragments


@dataclass(frozen=True, kw_only=True)
class Request:
    """How runs are to be read. Each request has tables of its own."""

    options: Options
    attributes: tuple[str, ...] = ()
    """The attributes to carry over to each run."""

    @classmethod
    def of(cls, run_by: str | None, task_by: str | None, attributes: Iterable[str] = ()) -> "Request":
        wanted = {*attributes, *(key for key in (run_by, task_by) if key)}
        options = Options(run_by=run_by, task_by=task_by)
        return cls(options=options, attributes=tuple(sorted(wanted)))


class Unit(Struct, gc=False):
    """Rows that are assembled together: one trace, or log records that have no trace and the same tags."""

    name: str
    whole_refs: list[str]
    """If the rows are a whole trace under each of these refs, the refs. Otherwise empty."""
    fragments: list[Fragment]


def units_in(rows: Iterable[Row], options: Options, only: frozenset[str] | None = None) -> Iterator[Unit]:
    """Rows of one trace must be adjacent, and may repeat."""
    for trace_id, adjacent in groupby(rows, key=attrgetter("trace_id")):
        distinct = list({row.record_id: row for row in adjacent}.values())
        for name, own in [(trace_id, distinct)] if trace_id else _by_tags(distinct, options).items():
            if only is None or name in only:
                whole = _whole_traces(own)
                fragments = []
                for part in whole.values() or [own]:
                    fragments += assemble_trace(part, options)
                yield Unit(name, list(whole), fragments)


def runs_in(fragments: Iterable[Fragment], options: Options) -> list[Assembled]:
    """The runs of each ref in the order that they began. An outcome that names no ref is tried on each."""
    by_ref: dict[str | None, list[Fragment]] = defaultdict(list)
    unlinked: list[Fragment] = []
    for fragment in fragments:
        (by_ref[fragment.run.ref] if fragment.is_run or fragment.run.ref else unlinked).append(fragment)
    return [each for own in by_ref.values() for each in join_fragments([*own, *unlinked], options)]


def _by_tags(logs: list[Row], options: Options) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in logs:
        facts = row.facts
        run_id = row.attributes.get(options.run_by or "") or facts.run_id or facts.conversation
        groups[repr((row.ref, facts.repeat, facts.task, run_id))].append(row)
    return groups


def _whole_traces(rows: list[Row]) -> dict[str, list[Row]]:
    """The rows by ref, if each ref has a whole trace. A file ingested under two refs gives two."""
    refs = {row.ref for row in rows}
    tagged = [ref for ref in refs if ref is not None]
    if len(tagged) == 1:
        return {tagged[0]: rows} if _is_whole(rows) else {}
    if None in refs:
        return {}
    parts = {ref: [row for row in rows if row.ref == ref] for ref in sorted(tagged)}
    return parts if all(map(_is_whole, parts.values())) else {}


def _is_whole(rows: list[Row]) -> bool:
    """Whether there is a root span, and every span that a record points at is there."""
    spans: set[str | None] = {None, ""}
    above: set[str | None] = set()
    for row in rows:
        if row.is_log:
            above.add(row.span_id or "")
        else:
            spans.add(row.span_id)
            above.add(row.parent_span_id)
    return None in above and above <= spans
