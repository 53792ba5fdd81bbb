"""The verdicts of `agentdiff run`, reruns included, on a simulated agent.

python -m benchmarks.reruns [--seeds 200] [--only TEXT]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import fmean

from tests.support.proof import SHARED_STATE, confirmed, with_reruns
from tests.support.simulate import FLAKY, STEADY

RELIABLE, FALLS = STEADY.but(tasks=15, token_noise=0.3), FLAKY.but(pass_rates={7: 0.1})
CASES = {
    "nothing, 3 repeats": (FLAKY, FLAKY, 3),
    "nothing, 5 repeats": (FLAKY, FLAKY, 5),
    "nothing, 15 tasks that pass 98%": (*[RELIABLE.but(pass_rate=0.98)] * 2, 3),
    **{f"nothing, {name}": (agent, agent, 3) for name, agent in SHARED_STATE.items()},
    "one task from 80% to 10%, 3 repeats": (FLAKY, FALLS, 3),
    "one task from 80% to 10%, 5 repeats": (FLAKY, FALLS, 5),
    "15 tasks from 100% to 85%": (RELIABLE, RELIABLE.but(pass_rate=0.85), 3),
    "a tool dropped in one task": (FLAKY, FLAKY.but(dropped=(7,)), 3),
    "an argument changed in one task": (FLAKY, FLAKY.but(changed=(7,)), 3),
}
_HEADER = ["Change", "Anything confirmed", "Red", "Green", "Reran", "Green after a rerun", "Runs a task"]


def _row(seeds, name):
    base, head, first = CASES[name]
    results = [with_reruns(base, head, seed, first) for seed in range(seeds)]
    changed = {f"task-{task}" for task in (*head.pass_rates, *head.dropped, *head.changed)}
    # Where one task changed, only a rerun of that task counts as one.
    reran = [report for report, tasks in results if tasks and changed <= set(tasks)]
    shares = [
        fmean(bool(confirmed(report)) for report, _ in results),
        *(fmean(report.verdict == verdict for report, _ in results) for verdict in ("red", "green")),
        len(reran) / seeds,
        fmean(report.verdict == "green" for report in reran),
    ]
    runs = fmean(report.head.runs / head.tasks for report, _ in results)
    return f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} | {runs:.1f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--only", default="", help="cases whose name holds this")
    options = parser.parse_args()
    print(f"| {' | '.join(_HEADER)} |\n{'|---' * len(_HEADER)}|")
    with ProcessPoolExecutor() as pool:
        for row in pool.map(partial(_row, options.seeds), [name for name in CASES if options.only in name]):
            print(row, flush=True)


if __name__ == "__main__":
    main()
