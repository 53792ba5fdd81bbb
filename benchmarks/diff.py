"""How long `agentdiff cohort` takes, and how that grows with the runs, the tasks and the rest of the store.

    python -m benchmarks.diff                                  # 10,000 runs a side
    python -m benchmarks.diff --runs 20000 --tasks 20000
    python -m benchmarks.diff --runs 500000 --keep /tmp/large  # 10 million spans
    python -m benchmarks.diff --others 20 --root-only --engine spark

"Derived" is the first comparison after `ingest`, which derives the tables. No report is ever cached. The peer
is DuckDB reading the same two refs whole and parsing each span's attributes, the least that a tool which
stores spans as they came must do before it can start.
"""

import argparse
import json
import tempfile
from pathlib import Path

from agentdiff_collector.store import Store, partition_of
from benchmarks.measure import HEADING, measure
from benchmarks.stores import build_store

_PEER = """
import duckdb, sys
duckdb.read_parquet(sys.argv[1:]).aggregate("sum(len(json_keys(attributes)))").fetchall()
"""


def _compare(store, engine):
    flags = ["--store", store.location, "--engine", engine, "--format", "json"]
    measured = measure("-m", "agentdiff", "cohort", "--base", "base", "--head", "head", *flags)
    return measured, json.loads(measured.printed)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=10_000, help="on each side, of ten spans each")
    parser.add_argument("--tasks", type=int, default=20)
    parser.add_argument("--others", type=int, default=0, help="further refs, each as large as base")
    parser.add_argument("--root-only", action="store_true", help="put the ref on root spans only")
    parser.add_argument("--unique", action="store_true", help="let no result, answer or free text repeat")
    parser.add_argument("--engine", default="duckdb")
    parser.add_argument(
        "--keep", type=Path, help="keep the store here, and reuse it with the tables that it has"
    )
    options = parser.parse_args()
    shape = {name: getattr(options, name) for name in ("runs", "tasks", "others", "root_only", "unique")}
    with tempfile.TemporaryDirectory() as folder:
        place = options.keep or Path(folder, "store")
        store = Store.open(place) if place.exists() else build_store(place, **shape)
        compared = (file for file in store.files() if file.partition in map(partition_of, ("base", "head")))
        peer = measure("-c", _PEER, *(file.path for file in compared))
        print(HEADING, peer.row("DuckDB parses the spans"), sep="\n", flush=True)
        reports = []
        for label in ("Derived",) if any(store.cache_dir.iterdir()) else ("With no tables", "Derived"):
            measured, report = _compare(store, options.engine)
            print(measured.row(label, peer), flush=True)
            reports.append(report)
    assert reports[0] == reports[-1]
    assert report["base"]["runs"] == report["head"]["runs"] == options.runs
    # The planted change is in one task, where it takes a few repeats to show.
    subjects = [finding["subject"] for finding in report["findings"]]
    assert "issue_refund.amount" in subjects or options.runs < 20 * options.tasks


if __name__ == "__main__":
    main()
