"""How often a history marks what it should, beside Apache Otava, and how long 200 refs take.

    pip install apache-otava  # optional
    python -m benchmarks.history --trials 500
    python -m benchmarks.history --store DIR

Each history has 50 refs of 20 tasks and 3 repeats. Ours is `build_history` on all of a run's figures: the
outcome, tokens, cost, latency and five tools. Otava, with its defaults, gets the pass rate of each ref alone.
"""

import argparse
import importlib.util
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from agentdiff.diff.history.build import build_history
from agentdiff.diff.history.result import Point
from tests.support.histories import REFS, REPEATS, TASKS, simulated
from tests.support.repository import Repository
from tests.support.runs import fill, run_spans


def flat(rng):
    return np.full(REFS, 0.9), None


def wandering(rng):
    return rng.normal(0.8, 0.06, REFS), None


def one_bad_night(rng):
    return np.where(np.arange(REFS) == rng.integers(REFS), 0.4, 0.9), None


def many_bad_nights(rng):
    return np.where(rng.random(REFS) < 0.1, 0.4, 0.9), None


def fall(rng):
    at = int(rng.integers(5, REFS - 5))
    return np.where(np.arange(REFS) < at, 0.9, 0.7), at


def decline(rng):
    return np.linspace(0.9, 0.7, REFS), None


CASES = {
    "Nothing changed": flat,
    "Nothing changed, the pass rate wanders by night (sd 6 points)": wandering,
    "Nothing changed, one night at 40%": one_bad_night,
    "Nothing changed, one night in ten at 40%": many_bad_nights,
    "A fall from 90% to 70%": fall,
    "A slow decline from 90% to 70%": decline,
}


def rates(trials, seed):
    rng, has_otava = np.random.default_rng(seed), importlib.util.find_spec("otava")
    points = [Point(ref=str(at), name=str(at)) for at in range(REFS)]
    print("| Case | Marks anything | Within one ref | Called gradual | Otava: anything | Within one ref |")
    print("|---|---|---|---|---|---|")
    for name, case in CASES.items():
        rows = []
        for _ in range(trials):
            chances, truth = case(rng)
            history = build_history(points, *simulated(rng, chances), "commits")
            own = [change for change in history.changes if change.kind == "pass_rate"]
            marks = [change.point for change in own if not change.gradual]
            row = [bool(history.changes), near(marks, truth), any(change.gradual for change in own)]
            if has_otava:
                from otava.analysis import compute_change_points

                found = compute_change_points([point.pass_rate for point in history.refs])[0]
                row += [bool(found), near([change.index for change in found], truth)]
            rows.append(row)
        print(
            f"| {name} |", *("|" if np.isnan(share) else f"{share:.1%} |" for share in np.mean(rows, axis=0))
        )


def near(marks, truth):
    return np.nan if truth is None else any(abs(mark - truth) <= 1 for mark in marks)


def speed(folder, refs=200):
    if not folder.exists():
        repository = Repository(folder)
        for at in range(refs + 1):
            commit = repository.commit()
            spans = [
                span
                for repeat in range(REPEATS)
                for task in range(TASKS)
                for span in run_spans(
                    commit,
                    f"task-{task}",
                    at=at * 3600 + task,
                    resource={"agentdiff.repeat": f"{at}-{repeat}"},
                )
            ]
            fill(folder / ".agentdiff", spans)
    command = [sys.executable, "-m", "agentdiff", "history", f"main~{refs}..main", "--format", "json"]
    for state in ("first", "again", "again"):
        began, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
        shown = json.loads(subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        wall, load = time.monotonic() - began, os.getloadavg()[0]
        print(f"{len(shown['refs'])} refs, {state}: {cpu:.2f} CPU-s, {wall:.2f} s at load {load:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--store", type=Path, help="time the command on a repository that is made here")
    options = parser.parse_args()
    if options.store:
        speed(options.store)
    else:
        rates(options.trials, options.seed)


if __name__ == "__main__":
    main()
