"""Aligning two runs: how fast, how often the fork is found, and whether the metrics are the peer's.

    OMP_NUM_THREADS=1 python -m benchmarks.trajectory
    OMP_NUM_THREADS=1 python -m benchmarks.trajectory --trajectory-diff PYTHON --agentdelta PYTHON

Each peer needs an environment of its own: agent-trajectory-diff owns the import `agentdiff`, and agentdelta
brings torch. Times are CPU seconds for the comparison alone, with files read and models loaded beforehand.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from agentdiff.api.embedding import semantic_similarity
from agentdiff.api.sources import load_trace
from agentdiff.diff.align import Options, align, compare_runs
from tests.support.traces import agentdelta_file, call, planted_fork, says, trace_file

METRICS = {
    "divergence": "report.trajectory_divergence_index",
    "wasted effort": "report.candidate_wei",
    "loops": "len(report.loops_detected)",
    "recovery ratio": "report.recovery_step_ratio",
    "cost change": "report.cost_delta_percentage",
}
_EACH_PAIR = """
import json, sys, time
{setup}
for a, b in json.load(sys.stdin):
    a, b = load(a), load(b)
    began = time.process_time()
    report = compare(a, b)
    print(json.dumps([time.process_time() - began, {answer}]))
"""
TRAJECTORY_DIFF = _EACH_PAIR.format(
    setup="from agentdiff import compare, load_trace as load", answer=f"[{', '.join(METRICS.values())}]"
)
AGENTDELTA = _EACH_PAIR.format(
    setup="from agentdelta import AgentTrace, diff_traces as compare\n"
    "from agentdelta.embed import _get_model\n"
    "_get_model(); load = AgentTrace.load",
    answer="report.fork_point and report.fork_point.step_a",
)


def ask_peer(python, script, pairs):
    """The CPU seconds and the answer for each pair of files."""
    done = subprocess.run(
        [python, "-c", script],
        input=json.dumps([[str(a), str(b)] for a, b in pairs]),
        env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return [json.loads(line) for line in done.stdout.splitlines()]


def as_agentdelta(path, run):
    """The file, and the index of the step that each of its nodes belongs to."""
    nodes, owners = [], []
    for index, step in enumerate(run.steps):
        own = [("llm", step.output)]
        if step.kind == "tool":
            own = [
                ("tool_call", f"{step.name}({step.arguments})"),
                ("tool_return", step.output or step.error),
            ]
        nodes, owners = nodes + own, owners + [index] * len(own)
    return agentdelta_file(path, nodes), owners


def speed(steps, folder, flags):
    planted = planted_fork(0, rounds=steps // 2)
    runs = {"base": planted.base, "head": planted.head}
    files = [trace_file(folder / f"{name}.json", *run.steps) for name, run in runs.items()]
    began = time.process_time()
    compare_runs(*runs.values())
    ours = time.process_time() - began
    print(
        f"Runs of {len(planted.base.steps):,} and {len(planted.head.steps):,} steps, hardly any two identical"
    )
    print(f"  agentdiff              {ours:6.2f} s")
    if flags.trajectory_diff:
        [[seconds, _]] = ask_peer(flags.trajectory_diff, TRAJECTORY_DIFF, [files])
        print(f"  agent-trajectory-diff  {seconds:6.2f} s  ({seconds / ours:.0f} times as long)")
    if flags.agentdelta:
        files = [as_agentdelta(folder / f"{name}.jsonl", run)[0] for name, run in runs.items()]
        [[seconds, _]] = ask_peer(flags.agentdelta, AGENTDELTA, [files])
        print(f"  agentdelta             {seconds:6.2f} s  ({seconds / ours:.0f} times as long)")


def forks(count, folder, flags):
    # The tests use the seeds below a million.
    cases = [planted_fork(1_000_000 + seed) for seed in range(count)]
    print("A planted fork, located exactly")
    judged = [("lexical", Options(), cases)]
    if flags.semantic:
        judged.append(
            ("semantic", Options(measure=semantic_similarity("semantic")), cases[: flags.model_pairs])
        )
    for name, options, chosen in judged:
        missed = Counter()
        for case in chosen:
            fork = align(case.base, case.head, options).fork_point
            missed[case.kind] += not fork or (fork.index_a, fork.index_b) != (case.index_a, case.index_b)
        print(
            f"  agentdiff, {name:10}  {1 - missed.total() / len(chosen):6.1%} of {len(chosen):,}; "
            f"missed {dict(+missed)}"
        )
    if flags.agentdelta:
        # It can point only at a step that both runs have.
        chosen = [case for case in cases if None not in (case.index_a, case.index_b)][: flags.model_pairs]
        written = [
            (
                as_agentdelta(folder / f"{n}a.jsonl", case.base),
                as_agentdelta(folder / f"{n}b.jsonl", case.head),
            )
            for n, case in enumerate(chosen)
        ]
        answers = ask_peer(flags.agentdelta, AGENTDELTA, [(a[0], b[0]) for a, b in written])
        found = sum(
            bool(node) and a[1][node - 1] == case.index_a
            for case, (a, _), (_, node) in zip(chosen, written, answers, strict=True)
        )
        print(f"  agentdelta             {found / len(chosen):6.1%} of {len(chosen):,}")


def edited_pair(rng):
    """A run of distinct calls, and a copy with retries, repeats, and calls dropped, added or changed."""
    base = [says("Plan", model="planner"), *(call(f"tool_{n}", "ok", id=n) for n in range(rng.randint(2, 8)))]
    head = []
    for step in base:
        edit = (
            rng.choice(["retry", "repeat", "drop", "add", "change", *["keep"] * 8])
            if step.arguments
            else "keep"
        )
        head += {
            "retry": [call(step.name, error="timeout", **step.arguments or {}), step],
            "repeat": [step] * rng.randint(2, 4),
            "drop": [],
            "add": [call(f"other_{len(head)}", "ok"), step],
            "change": [call(step.name, "ok", id=-1)],
            "keep": [step],
        }[edit]
    return base, head


def agreement(count, folder, flags):
    rng, pairs = random.Random(0), []
    for number in range(count):
        named = zip("ab", edited_pair(rng), strict=True)
        pairs.append(
            [
                trace_file(folder / f"{number}{side}.json", *steps, cost=rng.randint(1, 99) / 1000)
                for side, steps in named
            ]
        )
    equal = Counter()
    for (a, b), (_, theirs) in zip(
        pairs, ask_peer(flags.trajectory_diff, TRAJECTORY_DIFF, pairs), strict=True
    ):
        report = compare_runs(load_trace(a), load_trace(b))
        for (name, expression), value in zip(METRICS.items(), theirs, strict=True):
            equal[name] += abs(eval(expression, {"report": report}) - value) < 1e-6
    print(f"Metrics equal to agent-trajectory-diff's, of {count:,} pairs: {dict(equal)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--pairs", type=int, default=2000)
    parser.add_argument("--model-pairs", type=int, default=40, help="pairs for what embeds every text")
    parser.add_argument("--semantic", action="store_true", help="also with the semantic extra")
    parser.add_argument("--trajectory-diff", metavar="PYTHON")
    parser.add_argument("--agentdelta", metavar="PYTHON")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        speed(flags.steps, Path(folder), flags)
        forks(flags.pairs, Path(folder), flags)
        if flags.trajectory_diff:
            agreement(flags.pairs, Path(folder), flags)


if __name__ == "__main__":
    main()
