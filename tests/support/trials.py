"""The public repeated trials in ../shared/trials, as cohorts."""

import gzip
import json
import random
from collections import defaultdict
from functools import cache
from itertools import combinations

from agentdiff.model.run import Cohort, Run, Step
from tests.support.places import SHARED

TRIALS = sorted(path.name.removesuffix(".jsonl.gz") for path in SHARED.glob("trials/*.jsonl.gz"))
_TOTALS = ("task", "passed", "llm_calls", "input_tokens", "output_tokens", "cost_usd", "duration_ms")


@cache
def trial(name):
    with gzip.open(SHARED / "trials" / f"{name}.jsonl.gz", "rt") as lines:
        rows = [json.loads(line) for line in lines]
    runs = [
        Run(
            key=f"{name}-{number}",
            repeat=str(row["trial"]),
            steps=[
                Step(kind="tool", name=call["name"], arguments=call["arguments"], is_error=call["error"])
                for call in row["tool_calls"]
            ],
            **{key: row.get(key) for key in _TOTALS},
        )
        for number, row in enumerate(rows)
    ]
    return Cohort(ref=name, runs=runs)


def split_at_random(name, seed):
    """Each task's trials dealt to two sides, between which nothing has changed."""
    rng, by_task, sides = random.Random(seed), defaultdict(list), ([], [])
    for run in trial(name).runs:
        by_task[run.task].append(run)
    for runs in by_task.values():
        rng.shuffle(runs)
        sides[0].extend(runs[: len(runs) // 2])
        sides[1].extend(runs[len(runs) // 2 :])
    return Cohort(ref="base", runs=sides[0]), Cohort(ref="head", runs=sides[1])


def split_by_trial(name, seed):
    """Whole trials dealt to two sides, so that what one trial's runs share stays on one side.

    Seed 0 gives base the earlier trials and head the later ones.
    """
    runs = trial(name).runs
    numbers = sorted({run.repeat for run in runs})
    halves = list(combinations(numbers, len(numbers) // 2))
    first = halves[seed % len(halves)]
    base, head = ([run for run in runs if (run.repeat in first) == wanted] for wanted in (True, False))
    return Cohort(ref="base", runs=base), Cohort(ref="head", runs=head)
