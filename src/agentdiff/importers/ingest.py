"""Files into the store, with an account of what they held. One bad file does not stop the others."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from agentdiff.importers.traces import foreign_records
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.numbers import plural, some
from agentdiff.model.text import one_line
from agentdiff_collector.errors import InvalidInput, Unavailable
from agentdiff_collector.files import Reading, read_file
from agentdiff_collector.normalize import tags_of
from agentdiff_collector.records import Record, Span
from agentdiff_collector.redaction import Redaction
from agentdiff_collector.store import Store
from agentdiff_collector.store.importer import Importer
from agentdiff_collector.tagging import override_ref

_REFS_SHOWN = 5


def files_in(paths: Iterable[Path]) -> list[Path]:
    """`paths`, with each folder's visible files in its place."""
    files = []
    for path in paths:
        if str(path) == "-":
            files.append(Path("/dev/stdin"))
        elif path.is_dir():
            found = (file for file in sorted(path.rglob("*")) if file.is_file())
            visible = [file for file in found if "/." not in f"/{file.relative_to(path)}"]
            if not visible:
                raise AgentdiffError(f"{path} holds no files")
            files += visible
        elif path.exists():
            files.append(path)
        else:
            raise AgentdiffError(f"{path}: no such file")
    return files


class Ingestion:
    def __init__(self, location: str, *, ref: str | None, redaction: Redaction) -> None:
        self._store = Store.open(location)
        self._importer = Importer(self._store)
        self._ref, self._redaction = ref, redaction
        self._spans = self._stored_before = 0
        self._refs: Counter[str | None] = Counter()
        self.records = 0
        self.warnings: list[str] = []
        self.errors: list[str] = []

    def add(self, path: Path) -> Iterator[int]:
        """Store all that can be read of a file. Yields the bytes read since it last did."""
        reading, before, reported = Reading(), self.records, 0
        try:
            foreign = foreign_records(path)
            for batch in read_file(path, reading) if foreign is None else [foreign]:
                self._append(batch)
                yield reading.bytes_read - reported
                reported = reading.bytes_read
        except (InvalidInput, AgentdiffError) as error:
            self.errors.append(str(error))
        except OSError as error:
            self.errors.append(f"{path}: {error.strerror}")
        else:
            if self.records == before and not reading.rejected:
                self.warnings.append(f"{path} holds no spans or log records")
        if reading.rejected:
            others = f" ({reading.rejected - 1:,} more were too)" if reading.rejected > 1 else ""
            problem = f"{path}, {reading.first_rejection}. That record was left out{others}."
            (self.warnings if self.records > before else self.errors).append(problem)
        yield max(0, path.stat().st_size - reported)

    def finish(self) -> None:
        if not self.records and not self.errors:
            self.errors, self.warnings = self.warnings, []
        try:
            self.warnings += map(str, self._store.compact().damaged)
        except Unavailable as error:
            self.warnings.append(f"{error}. All that was read is stored.")

    def summary(self) -> str:
        logs = self.records - self._spans
        counts = [plural(self._spans, "span")] if self._spans or not logs else []
        counts += [plural(logs, "log record")] if logs else []
        read = " and ".join(counts)
        if self._stored_before == self.records:
            return f"Nothing new: the {read} were already in {self._store.location}."
        known = f" ({self._stored_before:,} were there already)" if self._stored_before else ""
        return f"Stored {read} in {self._store.location}{known}.\n{self._refs_line()}"

    def _refs_line(self) -> str:
        refs = [one_line(ref, 60) for ref, _ in self._refs.most_common() if ref is not None]
        if not refs:
            return "They name no ref. To compare them, ingest them with --ref REF."
        return f"{'Refs' if len(refs) > 1 else 'Ref'}: {some(refs, _REFS_SHOWN)}"

    def _append(self, batch: list[Record]) -> None:
        if self._ref:
            override_ref(batch, self._ref)
        self._stored_before += self._importer.append(self._redaction.apply(batch))
        self.records += len(batch)
        self._spans += sum(isinstance(record, Span) for record in batch)
        self._refs.update(tags_of(record).ref for record in batch)
