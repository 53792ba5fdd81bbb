"""False alarms and catches with and without `run --replay`, on a simulated flaky agent.

python -m benchmarks.replay [--seeds 200]
"""

import argparse
from dataclasses import replace
from statistics import fmean

from tests.support.replayed import Experiment

EXPERIMENTS = {
    "No change, tools always answer alike": Experiment(),
    "No change, a tool's answer varies in 30% of runs": Experiment(noise=0.3),
    "The same, with 2 tasks that pass half the time": Experiment(noise=0.3, tasks=2, pass_rate=0.5),
    "No change, a tool's answer always varies": Experiment(noise=1),
    "A tool's new answer lowers the pass rate from 80% to 40%": Experiment(noise=0.3, head_pass_rate=0.4),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    seeds = range(parser.parse_args().seeds)
    print(
        "| Agent | Confirmed, live | Confirmed, with replay | Head's requests replayed |\n|---|---|---|---|"
    )
    for name, experiment in EXPERIMENTS.items():
        live = sum(replace(experiment, replay=False).outcome(seed)[0] for seed in seeds)
        found, shares = zip(*map(experiment.outcome, seeds), strict=True)
        print(
            f"| {name} | {live}/{len(seeds)} | {sum(found)}/{len(seeds)} | {fmean(shares):.0%} |", flush=True
        )


if __name__ == "__main__":
    main()
