"""Kills a real `agentdiff serve` with SIGKILL while it writes and compacts, then fills its disk.

After every kill, each acknowledged span must show exactly once. Any other outcome ends the run with an error.

    python -m benchmarks.faults --kills 200
"""

import argparse
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

from tests.support.faults import Ledger, kill_repeatedly, on_a_small_disk

KILLS_PER_STORE = 10
COMPANY = list(product([False, True], repeat=2))


def one_store(seeds):
    companion, reader = COMPANY[seeds[0] // KILLS_PER_STORE % len(COMPANY)]
    with tempfile.TemporaryDirectory() as folder:
        ledger = Ledger(Path(folder, "store"), seeds[0])
        moments = kill_repeatedly(ledger, seeds, companion=companion, reader=reader)
    # With two collectors, it is not known which of them was at work.
    counts = {"kills beside a second collector": len(seeds)}
    if not companion:
        counts = {f"kills while {moment}": count for moment, count in moments.items()}
    totals = {"spans acknowledged": len(ledger.acknowledged), "queries checked": ledger.reads}
    return Counter(counts | totals | {"requests cut off and sent again": ledger.refusals.total()})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=2, help="stores under test at once")
    options = parser.parse_args()
    seeds = range(options.kills)
    stores = [seeds[start : start + KILLS_PER_STORE] for start in seeds[::KILLS_PER_STORE]]
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        totals = Counter()
        for done, counts in zip(stores, pool.map(one_store, stores), strict=True):
            totals += counts
            print(f"{done[-1] + 1} kills survived", file=sys.stderr, flush=True)
    for name, count in sorted(totals.items()):
        print(f"{count:>9,}  {name}")
    print("No acknowledged span was lost or counted twice.")
    with tempfile.TemporaryDirectory() as folder:
        print("Full disk:", on_a_small_disk(folder) or "not run, since a tmpfs cannot be mounted here")


if __name__ == "__main__":
    main()
