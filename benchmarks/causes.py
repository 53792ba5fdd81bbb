"""How often the first cause is the planted one, and how often a cause is named for failures that have none.

python -m benchmarks.causes [--seeds 50] [--only TEXT]
"""

import argparse
from statistics import fmean
from tempfile import TemporaryDirectory

from tests.support.planted_edits import HARMFUL, planted
from tests.support.proof import INDEPENDENT_FAILURES


def _planted_row(kind, seeds):
    results = []
    for seed in seeds:
        with TemporaryDirectory() as folder:
            _, is_first, has_edit = planted(kind, seed, folder)
        results.append((is_first, is_first and has_edit))
    return [kind, len(seeds), *(f"{fmean(column):.0%}" for column in zip(*results, strict=True))]


def _independent_row(case, seeds):
    reports = list(map(case.report, seeds))
    red = fmean(report.verdict == "red" for report in reports)
    return [case.name, len(seeds), f"{red:.0%}", f"{fmean(map(case.caught, reports)):.0%}"]


def _print_table(header, rows):
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=50, help="for each case")
    parser.add_argument("--only", default="", help="cases whose name holds this")
    options = parser.parse_args()
    seeds = range(options.seeds)
    _print_table(
        [
            "Planted edit, among three harmless ones",
            "Seeds",
            "Its behaviour is first",
            "And the edit is an origin",
        ],
        (_planted_row(kind, seeds) for kind in HARMFUL if options.only in kind),
    )
    _print_table(
        ["Failures independent of behaviour (tasks × repeats)", "Seeds", "Red", "A cause is named for them"],
        (_independent_row(case, seeds) for case in INDEPENDENT_FAILURES if options.only in case.name),
    )


if __name__ == "__main__":
    main()
