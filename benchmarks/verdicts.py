"""False alarms and catches of the verdicts, on seeded simulations and on public trials.

    python -m benchmarks.verdicts [--seeds 100] [--only TEXT] [--peers PYTHON]

PYTHON is that of an environment with `tracediff` and `agent-trajectory-diff`, which get the same inputs.
"""

import argparse
import json
import subprocess
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean

import msgspec

from agentdiff.diff import compare_cohorts
from tests.support.proof import CHANGED, INTERVALS, UNCHANGED, confirmed
from tests.support.trials import TRIALS, trial

CASES = {case.name: case for case in (*UNCHANGED, *CHANGED)}
_PEER_SEEDS = 20
_RUNS_AT_FULL_SIZE = 1000


def _peers(python, pairs):
    """The share of the pairs on which each peer's gate fails."""
    script = Path(__file__).with_name("verdicts_peers.py")
    lines = b"".join(msgspec.json.encode(pair) + b"\n" for pair in pairs)
    output = subprocess.run([python, "-I", script], input=lines, stdout=subprocess.PIPE, check=True).stdout
    return [f"{fmean(column):.0%}" for column in zip(*map(json.loads, output.splitlines()), strict=True)]


def _row(options, name):
    case = CASES[name]
    size = sum(len(side.runs) for side in case.cohorts(0))
    seeds = range(
        options.first,
        options.first + max(options.seeds * _RUNS_AT_FULL_SIZE // max(size, _RUNS_AT_FULL_SIZE), 1),
    )
    results = [
        (
            bool(case.caught(report)),
            any(f.evidence == "suspected" for f in report.findings),
            report.verdict != "green",
        )
        for report in map(case.report, seeds)
    ]
    caught, suspected, not_green = map(fmean, zip(*results, strict=True))
    cells = [name, len(seeds), f"{caught:.1%}"]
    if case in CHANGED:
        cells.append(f"{case.target:.0%}")
    else:
        cells += [f"{suspected:.1%}", f"{not_green:.1%}" if case.from_five_repeats else ""]
    if options.peers:
        cells += (
            ["", ""]
            if case.settings.unpaired
            else _peers(options.peers, map(case.cohorts, seeds[:_PEER_SEEDS]))
        )
    return f"| {' | '.join(map(str, cells))} |"


def _interval_row(options, case):
    held = [
        found
        for found in map(case.holds, range(options.first, options.first + options.seeds))
        if found is not None
    ]
    return f"| {case.name} | {len(held)} | {fmean(held):.1%} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=100, help="for each case; fewer for the largest")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--only", default="", help="cases whose name holds this")
    parser.add_argument("--peers", metavar="PYTHON")
    options = parser.parse_args()
    peers = ["tracediff fails", "agent-trajectory-diff fails"] if options.peers else []
    tables = (
        (
            UNCHANGED,
            [
                "Nothing changed (tasks × repeats)",
                "Seeds",
                "Anything confirmed",
                "Anything suspected",
                "Not green",
                *peers,
            ],
        ),
        (CHANGED, ["Change", "Seeds", "Caught", "Target", *peers]),
    )
    with ProcessPoolExecutor() as pool:
        for cases, header in tables:
            print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
            for row in pool.map(partial(_row, options), [c.name for c in cases if options.only in c.name]):
                print(row, flush=True)
        print("\n| Change across tasks | Reported | The 95% interval holds the true size |\n|---|---|---|")
        for row in pool.map(
            partial(_interval_row, options), [c for c in INTERVALS if options.only in c.name]
        ):
            print(row, flush=True)
    if TRIALS and options.only in "axi":
        pair = [trial(f"axi-github-mcp-{name}") for name in ("eager", "search")]
        report = compare_cohorts(*pair)
        print(
            f"\naxi, eager against search: {report.verdict}",
            *(f.summary for f in confirmed(report)),
            sep="\n  ",
        )
        if options.peers:
            print("  peers fail:", *_peers(options.peers, [pair]))


if __name__ == "__main__":
    main()
