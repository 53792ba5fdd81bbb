"""The files and folders that a command was given, each read in its own format."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from agentdiff.importers.files.source import Batch, Source
from agentdiff.importers.run_spans import records_of_run
from agentdiff.importers.traces.detect import AUTO, FORMAT_LIST, OTLP, detect, format_named, is_otlp_json
from agentdiff.importers.traces.format import Format
from agentdiff.importers.traces.known import READ_FIRST
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.numbers import plural, some
from agentdiff.model.run import Run, Step
from agentdiff_collector.errors import InvalidInput
from agentdiff_collector.files import Progress, read_file
from agentdiff_collector.records import Record


@dataclass
class Input:
    source: Source
    format: Format | None
    """None if it is left to the collector, as OTLP is."""
    is_part: bool = False
    is_optional: bool = False
    """It is only in a folder of another tool's files, so it need not be a trace."""
    progress: Progress = field(default_factory=Progress)

    def runs(self) -> list[Run]:
        """The runs of a format that holds them assembled."""
        assert self.format is not None and self.format.runs is not None
        try:
            runs = self.format.runs(self.source)
        except (msgspec.ValidationError, AgentdiffError) as error:
            raise AgentdiffError(
                f"{self.source.path}: not a valid {self.format.name} trace: {error}"
            ) from None
        except (InvalidInput, RecursionError) as error:
            raise AgentdiffError(f"{self.source.path} cannot be read as a JSON trace: {error}") from None
        return [replace(run, peer_rules=True) for run in runs] if self.format.peer_rules else runs

    def records(self) -> Iterator[list[Record]]:
        """All that can be read. Damage is reported to the batch, and any other fault is raised."""
        path = self.source.path
        if self.format is None:
            yield from self._otlp_records()
        elif self.format.records is None:
            saved = self.source.saved_ns
            for index, run in enumerate(self.runs()):
                yield records_of_run(_storable(run, saved + index, f"{saved}-{index}"))
        else:
            try:
                yield from self.format.records(self.source)
            except InvalidInput as error:
                raise AgentdiffError(f"{path}: {error}") from None
            except RecursionError:
                raise AgentdiffError(f"{path}: its JSON is nested too deeply") from None

    def _otlp_records(self) -> Iterator[list[Record]]:
        has_records = False
        try:
            for batch in read_file(self.source.path, self.progress):
                has_records = True
                yield batch
        except InvalidInput as error:
            if has_records or not self.source.path.is_file() or is_otlp_json(self.source):
                self.source.batch.damage.append(str(error))
            elif self.is_optional:
                self.source.batch.skipped.append(self.source.path)
            else:
                raise AgentdiffError(f"{str(error).rstrip('.')}.\n{FORMAT_LIST}") from None


class Inputs:
    def __init__(self, paths: Iterable[Path], format_name: str = AUTO) -> None:
        self.batch = Batch()
        self._given, self._is_otlp = format_named(format_name), format_name.strip().lower() == OTLP
        self.files: list[Input] = []
        for path in paths:
            found = [self._input(file) for file in _files_at(path)]
            for each in found if path.is_dir() and any(each.format for each in found) else ():
                each.is_optional = True
            self.files += found
        self.files.sort(key=lambda each: (each.format is not READ_FIRST, each.is_part, each.format is None))

    def __iter__(self) -> Iterator[Input]:
        """Each file that no earlier one has read as a part of itself."""
        return (each for each in self.files if not self.batch.has_used(each.source.path))

    def warnings(self) -> list[str]:
        """What was left out."""
        found = [f"left out {what}: {count:,}" for what, count in self.batch.dropped.items()]
        if skipped := self.batch.skipped:
            names = some(list(dict.fromkeys(path.name for path in skipped)), 5)
            found.append(f"left out {plural(len(skipped), 'file')} in no known format: {names}")
        return found

    def _input(self, path: Path) -> Input:
        source = Source(path, self.batch)
        # Reading a pipe to see what it holds would take that from its reader.
        if self._is_otlp or not path.is_file():
            return Input(source, self._given)
        try:
            format, opening = detect(source, self._given)
        except OSError:
            # Reading it will fail in the same way, and say so.
            return Input(source, None)
        if key := format and format.part_of and format.part_of(source, opening):
            self.batch.parts.setdefault(key, []).append(source)
        return Input(source, format, is_part=bool(key))


def _files_at(path: Path) -> list[Path]:
    """The file, or a folder's visible files."""
    if str(path) == "-":
        return [Path("/dev/stdin")]
    if not path.exists():
        raise AgentdiffError(f"{path}: no such file")
    if not path.is_dir():
        return [path]
    found = (file for file in sorted(path.rglob("*")) if file.is_file())
    if not (visible := [file for file in found if "/." not in f"/{file.relative_to(path)}"]):
        raise AgentdiffError(f"{path} holds no files")
    return visible


def _storable(run: Run, start_ns: int, repeat: str) -> Run:
    """These tools write 0 for "not reported", and give many runs one id."""

    def known(source: Run | Step) -> dict[str, Any]:
        return {name: getattr(source, name) or None for name in ("input_tokens", "output_tokens", "cost_usd")}

    steps = [replace(step, **known(step)) for step in run.steps]
    if steps and steps[0].kind == "agent" and all(step.parent is not None for step in steps[1:]):
        # A baseline made from a platform's export may count the run itself as a step.
        steps = [replace(step, parent=step.parent - 1 if step.parent else None) for step in steps[1:]]
    when = {"start_ns": run.start_ns or start_ns, "repeat": run.repeat or repeat}
    return replace(run, **known(run), **when, peer_rules=None, steps=steps)
