"""Adaptive confirmation beside ten fixed repeats, on a simulated flaky agent.

python -m benchmarks.reruns [--seeds 100]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import fmean

from agentdiff.diff import compare_cohorts
from tests.support.proof import adaptively, confirmed
from tests.support.simulate import FLAKY

CHANGES = {
    "nothing (false alarms)": (None, {}),
    "a tool dropped": ("tool", {"dropped": (7,)}),
    "an argument changed": ("argument", {"changed": (7,)}),
    "pass rate 80% to 0%": ("pass_rate", {"pass_rates": {7: 0}}),
}
_FIXED = 10


def _caught(report, kind):
    return any(kind is None or (f.kind == kind and "task-7" in f.tasks) for f in confirmed(report))


def _row(seeds, case):
    tasks, name = case
    kind, change = CHANGES[name]
    base, head = FLAKY.but(tasks=tasks), FLAKY.but(tasks=tasks, **change)
    results = []
    for seed in range(seeds if tasks == 20 else max(seeds // 4, 1)):
        report, runs = adaptively(base, head, seed)
        fixed = compare_cohorts(base.cohort("base", _FIXED, seed), head.cohort("head", _FIXED, seed))
        results.append((_caught(report, kind), _caught(fixed, kind), runs / (_FIXED * tasks)))
    shares = " | ".join(f"{fmean(column):.1%}" for column in zip(*results, strict=True))
    return f"| {tasks} | {name} | {len(results)} | {shares} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=100, help="at 20 tasks; a quarter as many at 200")
    seeds = parser.parse_args().seeds
    print(
        "| Tasks | Change in one task | Seeds | Adaptive | Ten repeats | Share of their runs |\n"
        + "|---" * 6
        + "|"
    )
    with ProcessPoolExecutor() as pool:
        for row in pool.map(partial(_row, seeds), [(tasks, name) for tasks in (20, 200) for name in CHANGES]):
            print(row, flush=True)


if __name__ == "__main__":
    main()
