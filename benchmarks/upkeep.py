"""Does a month of small batches query as fast as one import of the same spans?

The month goes through the collector's own calls: an append for each batch, and a compaction after it.
Every third day has a new ref, and only root spans carry it.

    python -m benchmarks.upkeep --batches-a-day 24
"""

import argparse
import tempfile
import time
from itertools import chain, islice
from pathlib import Path
from unittest.mock import patch

from agentdiff.runs.scan import Reader
from agentdiff.runs.sql.query import run_query
from agentdiff_collector.records import Origin
from agentdiff_collector.store import Store
from benchmarks.collector.traffic import Traffic

DAYS, SPANS_PER_BATCH = 30, 12
QUERIES = {
    "count spans": lambda reader: run_query(reader, "select count(*) from spans"),
    "tools by ref": lambda reader: run_query(
        reader, "select ref, tool, count(*) from tool_calls group by all"
    ),
    "one ref's runs": lambda reader: reader.runs("ref-5"),
}


def month(batches_a_day):
    """Each batch, with the time at which it arrives."""
    traffic, first = Traffic(), time.time() - DAYS * 86_400
    traffic.origin = Origin(resource={"service.name": "support-agent"})
    for number in range(DAYS * batches_a_day):
        now = first + number * 86_400 / batches_a_day
        traffic.clock = int(now * 1e9)
        batch = list(islice(traffic.spans, SPANS_PER_BATCH))
        for root in (span for span in batch if span.parent_span_id is None):
            root.attributes["agentdiff.ref"] = f"ref-{number // batches_a_day // 3}"
        yield now, batch


def seconds(store, query, tries):
    """The least processor time of some tries, each with an empty cache."""
    times = []
    for _ in range(tries):
        store.clear_cache()
        started = time.process_time()
        query(Reader(store.location))
        times.append(time.process_time() - started)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--batches-a-day", type=int, default=24)
    batches = list(month(parser.parse_args().batches_a_day))
    spans = len(batches) * SPANS_PER_BATCH
    with tempfile.TemporaryDirectory() as folder:
        imported, served, loose = (Store.open(Path(folder, name), create=True) for name in "abc")
        imported.append(chain.from_iterable(batch for _, batch in batches))
        imported.compact()
        for now, batch in batches:
            with patch("time.gmtime", return_value=time.gmtime(now)):
                served.append(batch)
                loose.append(batch)
            served.compact()
        print(f"{spans:,} spans in {len(batches):,} batches")
        print(f"{'':18}{'files':>7}{'bytes a span':>14}", *(f"{name:>18}" for name in QUERIES))
        baseline = None
        for name, store in {
            "one import": imported,
            "a month, served": served,
            "never compacted": loose,
        }.items():
            files = store.files()
            times = [seconds(store, query, 1 if store is loose else 3) for query in QUERIES.values()]
            baseline = baseline or times
            cells = (f"{own:>9.2f} s ×{own / base:<5.2f}" for own, base in zip(times, baseline, strict=True))
            print(f"{name:18}{len(files):>7,}{sum(file.size for file in files) / spans:>14,.0f}", *cells)


if __name__ == "__main__":
    main()
