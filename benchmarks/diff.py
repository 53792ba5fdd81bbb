"""How long `agentdiff cohort` takes, and how that grows with the runs and with the rest of the store.

    python -m benchmarks.diff                                # 10,000 runs a side
    python -m benchmarks.diff --spans 1000000 10000000 --engines duckdb spark

The peer is DuckDB reading the same two refs whole and parsing each span's attributes, the least that a tool
which stores spans as they came must do before it can start.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from agentdiff_collector.store import Store
from benchmarks.stores import SPANS_PER_RUN, build_store

_PEER = """
import duckdb, sys
duckdb.read_parquet(sys.argv[1:]).aggregate("sum(len(json_keys(attributes)))").fetchall()
"""


def _measure(*arguments):
    """Seconds, the peak memory of the process and its descendants together in MB, and what it printed."""
    with tempfile.TemporaryFile() as output:
        began, peak = time.perf_counter(), 0
        process = psutil.Popen([sys.executable, *arguments], stdout=output)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(p.memory_info().rss for p in (process, *process.children(recursive=True)))
                )
            time.sleep(0.03)
        seconds = time.perf_counter() - began
        output.seek(0)
        return seconds, peak / 2**20, output.read()


def _diff(store, engine):
    flags = ["--store", store.location, "--engine", engine, "--format", "json"]
    seconds, memory, printed = _measure(
        "-m", "agentdiff", "cohort", "--base", "base", "--head", "head", *flags
    )
    report = json.loads(printed)
    assert "issue_refund.amount" in [finding["subject"] for finding in report["findings"]]
    return seconds, memory, report


def _row(label, engines, place=None, **shape):
    with tempfile.TemporaryDirectory() as folder:
        place = place or Path(folder, "store")
        store = Store.open(place) if place.exists() else build_store(place, **shape)
        store.clear_cache()
        alone = not shape.get("others") and shape["runs"] <= 50_000
        peer = _measure("-c", _PEER, *(file.path for file in store.files()))[0] if alone else None
        reports = []
        for engine in engines:
            first, memory, report = _diff(store, engine)
            again = _diff(store, engine)[0]
            reports.append(report)
            ratio = f"{first / peer:.1f}" if peer else "-"
            print(f"| {label} | {engine} | {first:.1f} | {again:.1f} | {memory:,.0f} | {ratio} |", flush=True)
        assert all(report == reports[0] for report in reports)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=10_000, help="on each side")
    parser.add_argument("--spans", type=int, nargs="*", help="measure stores of these sizes instead")
    parser.add_argument("--engines", nargs="*", default=["duckdb"])
    parser.add_argument("--keep", type=Path, help="keep and reuse the stores of --spans in this folder")
    options = parser.parse_args()
    print("| Store | Engine | First, s | Again, s | Peak MB | First ÷ peer |\n|---|---|--:|--:|--:|--:|")
    if options.spans:
        for spans in options.spans:
            place = options.keep and options.keep / str(spans)
            _row(f"{spans:,} spans", options.engines, place, runs=spans // SPANS_PER_RUN // 2)
        return
    runs = options.runs
    for size in (runs // 2, runs, runs * 2):
        _row(f"{size:,} runs a side", options.engines, runs=size)
    _row(f"{runs:,}, beside 20 other refs", options.engines, runs=runs, others=20)
    _row(f"{runs:,}, ref on roots only", options.engines, runs=runs, root_only=True)
    _row(f"{runs:,}, ref on roots only, beside 20", options.engines, runs=runs, others=20, root_only=True)


if __name__ == "__main__":
    main()
