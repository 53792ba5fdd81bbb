"""What the checks look at."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from agentdiff.model.run import Run
from agentdiff.runs.scan import Reader
from agentdiff.runs.scan.database import open_database, rows_in
from agentdiff_collector.store import DataFile


@dataclass(frozen=True, kw_only=True)
class Evidence:
    runs: Sequence[Run]
    scopes: Counter[str]
    """Records, by the instrumentation that sent them."""
    unknown_scopes: Counter[str]
    """The same, for records that look like GenAI and that no dialect reads."""


def gather(reader: Reader, ref: str | None = None) -> Evidence:
    """The evidence in one stored ref, or in the whole store."""

    def count(files: list[DataFile]) -> list[tuple[str, int, int]]:
        with open_database(reader.store) as database:
            return database.execute(
                f"""SELECT coalesce(scope ->> 'name', 'unnamed') AS sender, count(DISTINCT record_id),
                    count(DISTINCT record_id) FILTER ((facts ->> 'dialect') = 'unknown')
                FROM {rows_in(reader.store, files)} WHERE $ref IS NULL OR ref = $ref GROUP BY sender""",
                {"ref": ref},
            ).fetchall()

    counts = reader.listing.read(count)
    return Evidence(
        runs=reader.all_runs() if ref is None else reader.runs(ref),
        scopes=Counter({scope: records for scope, records, _ in counts}),
        unknown_scopes=Counter({scope: unknown for scope, _, unknown in counts if unknown}),
    )
