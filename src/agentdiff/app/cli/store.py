import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option, Typer

from agentdiff.app.cli.options import RunByOption, StoreOption, TaskByOption
from agentdiff.model.errors import AgentdiffError, ExitStatus

if TYPE_CHECKING:
    from agentdiff_collector.store import Store
    from agentdiff_collector.store.erase import Erased

app = Typer(help="Check, compact, prune, delete from and export the store.", no_args_is_help=True)

DryRunOption = Annotated[bool, Option("--dry-run", help="Say what would be deleted, and change nothing.")]

# No `m`: someone would mean months, and lose all but the last minutes.
_AGE_UNITS = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@app.command()
def verify(
    store: StoreOption = None,
    repair: Annotated[
        bool, Option("--repair", help="Move damaged files to damaged/, and keep their sound parts.")
    ] = False,
) -> None:
    """Read every file against its checksums. Exits 1 if one is damaged."""
    from rich.filesize import decimal

    from agentdiff.model.numbers import plural
    from agentdiff.model.terminal import say
    from agentdiff_collector.store import verify as checks

    opened = _existing(store)
    with _bar("Verifying") as advance:
        found = checks.verify(opened, advance)
    for path in found.strays:
        say(f"note: {path} was not written by agentdiff, and is not read")
    for damage in found.damaged:
        _tell(f"{damage} (it held {plural(damage.file.rows, 'record')})")
        if repair:
            _tell(f"  moved to damaged/, with {plural(checks.repair(opened, damage.file), 'record')} saved")
    records, size = sum(file.rows for file in found.sound), sum(file.size for file in found.sound)
    _tell(
        f"{opened.location}: {plural(len(found.sound), 'sound file')} with {plural(records, 'record')} "
        f"in {decimal(size)}, {len(found.damaged)} damaged"
    )
    if found.damaged and not repair:
        say("Restore damaged files from a backup, or set them aside with `agentdiff store verify --repair`.")
        raise Exit(ExitStatus.GATE_FAILED)


@app.command()
def compact(store: StoreOption = None) -> None:
    """Merge files, drop duplicates, and bring stored facts up to this version."""
    from agentdiff.model.numbers import plural
    from agentdiff.model.terminal import say, working

    opened = _existing(store)
    with working("Compacting"):
        done = opened.compact(full=True)
    for damage in done.damaged:
        say(f"warning: {damage}. It was left as it is; see `agentdiff store verify`.", style="yellow")
    _tell(f"{plural(done.files_before, 'file')} before, {done.files_after:,} now")


@app.command()
def prune(
    older_than: Annotated[
        str | None, Option(metavar="AGE", help="Delete traces that ended longer ago, such as 36h, 30d or 8w.")
    ] = None,
    max_size: Annotated[
        str | None, Option(metavar="SIZE", help="Delete the oldest traces until the rest fit, such as 10GB.")
    ] = None,
    keep_refs: Annotated[
        int | None, Option(metavar="N", min=1, help="Delete all but the N refs with the newest records.")
    ] = None,
    protect: Annotated[
        list[str] | None, Option(metavar="REF", help="Keep this ref whatever the limits say. Repeatable.")
    ] = None,
    dry_run: DryRunOption = False,
    store: StoreOption = None,
) -> None:
    """Delete old records for good, by age, by the store's size, or by ref."""
    from rich.filesize import decimal

    from agentdiff.model.terminal import say, working
    from agentdiff_collector.store import retention

    if older_than is None and max_size is None and keep_refs is None:
        raise AgentdiffError("say what to prune: give --older-than, --max-size or --keep-refs")
    policy = retention.Policy(
        older_than=None if older_than is None else _age(older_than),
        max_size=None if max_size is None else _size(max_size),
        keep_refs=keep_refs,
        protected_refs=_resolved(store, protect),
    )
    opened = _existing(store)
    with working("Pruning"):
        pruned = retention.prune(opened, policy, dry_run=dry_run)
    for ref in pruned.refs:
        _tell(f"ref {ref}")
    if policy.max_size is not None and pruned.size_left > policy.max_size and not dry_run:
        say(f"warning: the store is still over {max_size}: the rest is protected or damaged", style="yellow")
    _report(pruned, f", leaving {'about ' if dry_run else ''}{decimal(pruned.size_left)}", dry_run=dry_run)


@app.command()
def delete(
    # Arguments, since a flag could be filled in by a stray AGENTDIFF_REF.
    kind: Annotated[Literal["ref", "run"], Argument(metavar="ref|run", help="What NAME names.")],
    name: Annotated[str, Argument(metavar="NAME", help="A ref, or a run's key, run id or trace id.")],
    dry_run: DryRunOption = False,
    store: StoreOption = None,
    run_by: RunByOption = None,
    task_by: TaskByOption = None,
) -> None:
    """Delete one ref or one run for good, with its untagged spans and its logs."""
    from agentdiff.app.cli.reading import reading
    from agentdiff.model.terminal import working
    from agentdiff_collector.store import partition_of, selection
    from agentdiff_collector.store.erase import erase

    opened = _existing(store)
    with reading(store, run_by=run_by, task_by=task_by) as reader:
        name = reader.resolve(name) if kind == "ref" else (run := reader.find_run(name)).key
        of_run = selection.of_rows_like(reader.open_records(run).rows) if kind == "run" else selection.NOTHING
    partitions = {partition_of(name)} if kind == "ref" else set()
    with working("Deleting"):
        erased = erase(
            opened,
            lambda files: selection.of_partitions(opened.volume, files, partitions) | of_run,
            dry_run=dry_run,
        )
    _report(erased, f" of {kind} {name}", dry_run=dry_run)


@app.command()
def export(
    file: Annotated[
        Path, Argument(metavar="FILE", help="Where to write. A name in .gz or .zst compresses; - is stdout.")
    ],
    refs: Annotated[
        list[str] | None, Argument(metavar="[REF]...", help="The refs to export. Default: everything.")
    ] = None,
    store: StoreOption = None,
) -> None:
    """Write spans and logs as OTLP JSON Lines, which `agentdiff ingest` reads back with nothing lost."""
    from agentdiff.model.numbers import plural
    from agentdiff.model.terminal import say
    from agentdiff_collector.store.export import Export, replacing

    opened, wanted = _existing(store), _resolved(store, refs)
    with _bar("Exporting") as advance:
        exported = Export(opened, wanted, advance)
        if str(file) == "-":
            count = exported.write_to(sys.stdout.buffer)
        else:
            with replacing(file) as stream:
                count = exported.write_to(stream)
    say(f"exported {plural(count, 'record')}")
    for damage in exported.damaged:
        say(f"error: the export is incomplete, since {damage}", style="red")
    if exported.damaged:
        raise Exit(ExitStatus.GATE_FAILED)


def _existing(store: str | None) -> "Store":
    from agentdiff.project.config import current_project
    from agentdiff.project.refs import HOW_TO_FILL
    from agentdiff_collector.store import Store

    opened = Store.open(current_project().store_location(store))
    if not opened.exists:
        raise AgentdiffError(f"there is no store at {opened.location}. {HOW_TO_FILL}")
    return opened


def _resolved(store: str | None, refs: list[str] | None) -> tuple[str, ...]:
    if not refs:
        return ()
    from agentdiff.app.cli.reading import reading

    with reading(store) as reader:
        return tuple(map(reader.resolve, refs))


def _age(text: str) -> timedelta:
    found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([a-z]+)", text.strip().lower())
    if not found or found[2] not in _AGE_UNITS:
        raise AgentdiffError(f"'{text}' is not an age. Write a number and s, min, h, d or w, such as 30d.")
    return timedelta(**{_AGE_UNITS[found[2]]: float(found[1])})


def _size(text: str) -> int:
    # A unit is required, since a bare `10` is more likely a slip than ten bytes.
    found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(?:([kmgt])(i?))?b", text.strip().lower())
    if not found:
        raise AgentdiffError(f"'{text}' is not a size. Write a number and a unit, such as 500MB or 10GiB.")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " "))


def _report(erased: "Erased", detail: str, *, dry_run: bool) -> None:
    from rich.filesize import decimal

    from agentdiff.model.numbers import plural
    from agentdiff.model.terminal import say

    verb = "would delete" if dry_run else "deleted"
    _tell(f"{verb} {plural(erased.records, 'record')} ({decimal(erased.size)}){detail}")
    for path in sorted(erased.unchecked):
        say(f"error: {path} is damaged, and may hold more of them. To be sure, remove it.", style="red")
    if erased.unchecked:
        raise Exit(ExitStatus.GATE_FAILED)


def _tell(line: str) -> None:
    from agentdiff.model.text import printable

    print(printable(line))


@contextmanager
def _bar(description: str) -> Iterator[Callable[[int, int], None]]:
    from agentdiff.model.terminal import progress

    with progress() as bars:
        task = bars.add_task(description, total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)
