"""Files into the store, with an account of what they held. One bad file does not stop the others."""

from collections import Counter
from collections.abc import Iterator

from agentdiff.importers.traces.format import Format
from agentdiff.importers.traces.inputs import Input, Inputs
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.numbers import plural, some
from agentdiff.model.text import one_line
from agentdiff_collector.errors import Unavailable
from agentdiff_collector.normalize import tags_of
from agentdiff_collector.records import Record, Span
from agentdiff_collector.redaction import Redaction
from agentdiff_collector.store import Store
from agentdiff_collector.store.importer import Importer
from agentdiff_collector.tagging import override_ref

_REFS_SHOWN = 5
# Each append writes a file, so the records of many small runs are stored together.
_BATCH_RECORDS = 2000
_COUNTED = {"chat": "model request", "execute_tool": "tool call"}


class _Found:
    """What the files of one format held."""

    def __init__(self) -> None:
        self.files = 0
        self.traces: set[object] = set()
        self.steps: Counter[str] = Counter()
        self.outcomes = 0

    def add(self, records: list[Record]) -> None:
        self.traces.update(record.trace_id or record.attributes.get("agentdiff.run_id") for record in records)
        self.steps.update(str(record.attributes.get("gen_ai.operation.name")) for record in records)
        self.outcomes += sum("agentdiff.passed" in record.attributes for record in records)

    def line(self, format: Format | None) -> str:
        opening = f"Read {plural(self.files, 'file')} as {format.title if format else 'OTLP'}"
        if format is None or not self.traces:
            return f"{opening}."
        counts = [plural(len(self.traces), format.unit)]
        if format.unit == "run":
            counts += [plural(self.steps[operation], noun) for operation, noun in _COUNTED.items()]
            counts.append(plural(self.outcomes, "outcome"))
        return f"{opening}: {', '.join(counts)}."


class Ingestion:
    def __init__(self, location: str, inputs: Inputs, *, ref: str | None, redaction: Redaction) -> None:
        self._store = Store.open(location)
        self._importer = Importer(self._store)
        self._inputs, self._ref, self._redaction = inputs, ref, redaction
        self._spans = self._stored_before = 0
        self._refs: Counter[str | None] = Counter()
        self._found: dict[Format | None, _Found] = {}
        self._pending: list[Record] = []
        self.records = 0
        self.warnings: list[str] = []
        self.errors: list[str] = []

    def add(self, file: Input) -> Iterator[int]:
        """Store all that can be read of a file. Yields the bytes read since it last did."""
        path, progress, batch = file.source.path, file.progress, self._inputs.batch
        before, reported, noted = self.records, 0, len(batch.damage) + len(batch.skipped)
        found = self._found.setdefault(file.format, _Found())
        try:
            for records in file.records():
                if file.format:
                    found.add(records)
                self._append(records)
                if not file.format:
                    # The collector's batches are already as large as they should be.
                    self._flush()
                yield progress.bytes_read - reported
                reported = progress.bytes_read
        except AgentdiffError as error:
            self.errors.append(str(error))
        except OSError as error:
            self.errors.append(f"{path}: {error.strerror}")
        else:
            is_explained = progress.rejected or file.is_part or noted < len(batch.damage) + len(batch.skipped)
            if self.records == before and not is_explained:
                self.warnings.append(f"{path} holds no {'runs' if file.format else 'spans or log records'}")
        found.files += self.records > before or file.is_part
        if progress.rejected:
            others = f" ({progress.rejected - 1:,} more were too)" if progress.rejected > 1 else ""
            problem = f"{path}, {progress.first_rejection}. That record was left out{others}."
            (self.warnings if self.records > before else self.errors).append(problem)
        yield max(0, path.stat().st_size - reported)

    def finish(self) -> None:
        self._flush()
        self.errors += self._inputs.batch.damage
        self.warnings += self._inputs.warnings()
        if not self.records and not self.errors:
            self.errors, self.warnings = self.warnings or ["these files hold no runs"], []
        try:
            self.warnings += map(str, self._store.compact().damaged)
        except Unavailable as error:
            self.warnings.append(f"{error}. All that was read is stored.")

    def summary(self) -> str:
        lines = [found.line(format) for format, found in self._found.items() if found.files]
        logs = self.records - self._spans
        counts = [plural(self._spans, "span")] if self._spans or not logs else []
        counts += [plural(logs, "log record")] if logs else []
        read = " and ".join(counts)
        if self._stored_before == self.records:
            return "\n".join([*lines, f"Nothing new: the {read} were already in {self._store.location}."])
        known = f" ({self._stored_before:,} were there already)" if self._stored_before else ""
        return "\n".join([*lines, f"Stored {read} in {self._store.location}{known}.", self._refs_line()])

    def _refs_line(self) -> str:
        refs = [one_line(ref, 60) for ref, _ in self._refs.most_common() if ref is not None]
        if not refs:
            return "They name no ref. To compare them, ingest them with --ref REF."
        return f"{'Refs' if len(refs) > 1 else 'Ref'}: {some(refs, _REFS_SHOWN)}"

    def _append(self, records: list[Record]) -> None:
        if self._ref:
            override_ref(records, self._ref)
        self.records += len(records)
        self._spans += sum(isinstance(record, Span) for record in records)
        self._refs.update(tags_of(record).ref for record in records)
        self._pending += records
        if len(self._pending) >= _BATCH_RECORDS:
            self._flush()

    def _flush(self) -> None:
        pending, self._pending = self._pending, []
        if pending:
            self._stored_before += self._importer.append(self._redaction.apply(pending))
