"""The cases that prove the verdicts. The benchmark runs them in full, and the tests a few seeds of each."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from agentdiff.diff import Settings, compare_cohorts
from agentdiff.diff.reruns import final_report, plan_reruns
from agentdiff.model.run import Cohort
from tests.support.simulate import CODING, FLAKY, LIVE, STEADY, Agent
from tests.support.trials import TRIALS, split_at_random, split_by_trial, trial


def confirmed(report):
    return [finding for finding in report.findings if finding.evidence == "confirmed"]


@dataclass(frozen=True)
class Case:
    name: str
    cohorts: Callable[[int], tuple[Cohort, Cohort]]
    """From a seed."""
    caught: Callable = confirmed
    """Whether a report shows the planted change, or for an unchanged agent raises a false alarm."""
    target: float = 0.05
    from_five_repeats: bool = False
    settings: Settings = field(default_factory=Settings)

    def report(self, seed):
        return compare_cohorts(*self.cohorts(seed), self.settings)


def _pair(base, head, repeats, head_repeats=None):
    return lambda seed: (
        base.cohort("base", repeats, seed),
        head.cohort("head", head_repeats or repeats, seed),
    )


def _unchanged(label, agent, tasks, repeats, head_repeats=None, **drift):
    agent, fewest = (
        agent.but(tasks=tasks),
        min(head_repeats or 99, repeats) if isinstance(repeats, int) else 1,
    )
    size = f"{repeats.start} to {repeats.stop - 1}" if isinstance(repeats, range) else repeats
    name = f"{label}, {tasks} × {size}" + (f" against {head_repeats}" if head_repeats else "")
    return Case(name, _pair(agent, agent.but(**drift), repeats, head_repeats), from_five_repeats=fewest >= 5)


def by_users(ref, seed, users=30, extra_call=0.3):
    """Traffic from users who each keep to one task and have habits of their own."""
    rng, runs = random.Random(f"{ref} {seed}"), []
    for user in range(users):
        habit = rng.betavariate(2 * extra_call, 2 * (1 - extra_call))
        agent = FLAKY.but(extra_call=habit, pass_rate=rng.uniform(0.6, 1), tokens=rng.lognormvariate(0, 0.4))
        task = rng.randrange(3)
        for number in range(rng.randint(2, 12)):
            run = agent.run(task, rng, ref, number, name=f"{ref} {user} {number}")
            runs.append(replace(run, attributes={"user.id": f"{ref}-{user}"}))
    return Cohort(ref=ref, runs=runs)


HEAVY = FLAKY.but(heavy_tails=True)
COIN = Agent(pass_rate=0.5)

SHARED_STATE = {
    "an outage in 1 repeat of 10": FLAKY.but(outages=0.1),
    "an order for each process": FLAKY.but(swaps=0.5),
    "pass rate, tokens and time wander": FLAKY.but(wander=0.1),
}

UNCHANGED = [
    _unchanged("steady", STEADY, 1, 3),
    _unchanged("steady", STEADY, 20, 5),
    _unchanged("passes half the time, else steady", COIN, 1, 3),
    _unchanged("passes half the time", COIN, 50, 5),
    *(_unchanged("flaky", FLAKY, 1, repeats) for repeats in (1, 3, 5, 20)),
    *(_unchanged("flaky", FLAKY, 20, repeats) for repeats in (1, 2, 3, 4, 5, 10, 20)),
    *(_unchanged("flaky", FLAKY, 200, repeats) for repeats in (1, 3, 5, 20)),
    _unchanged("flaky", FLAKY, 20, 12, 5),
    _unchanged("flaky", FLAKY, 20, range(1, 9)),
    _unchanged("heavy-tailed", HEAVY, 20, 5),
    _unchanged("heavy-tailed", HEAVY, 3, 20),
    _unchanged("three values, else steady", STEADY.but(choices=3), 5, 3),
    _unchanged("flaky, two values", FLAKY.but(choices=2), 20, 5),
    _unchanged("flaky, 300 tools", FLAKY.but(tools=300, extra_call=0.9), 20, 5),
    _unchanged("flaky, 30% slower, half the content", FLAKY, 20, 5, latency=1.3, captured=0.5),
    _unchanged("long coding runs", CODING, 8, 1),
    _unchanged("long coding runs", CODING, 8, 5),
    *(_unchanged("live results, actions and endings", LIVE, 20, repeats) for repeats in (1, 3, 5)),
    *(
        _unchanged(label, agent, tasks, repeats)
        for label, agent in SHARED_STATE.items()
        for tasks in (20, 200)
        for repeats in (3, 5)
    ),
    Case(
        "unpaired, 300 against 100 runs",
        lambda seed: (FLAKY.traffic("base", 300, seed), FLAKY.traffic("head", 100, seed)),
        from_five_repeats=True,
        settings=Settings(unpaired=True),
    ),
    Case(
        "unpaired, clustered by 30 users",
        lambda seed: (by_users("base", seed), by_users("head", seed)),
        from_five_repeats=True,
        settings=Settings(unpaired=True, cluster_by="user.id"),
    ),
    *(Case(f"{name}, split", lambda seed, name=name: split_at_random(name, seed)) for name in TRIALS),
    *(Case(f"{name}, by trial", lambda seed, name=name: split_by_trial(name, seed)) for name in TRIALS),
]


def _names(kind, *tasks):
    def caught(report):
        named = {task for f in confirmed(report) if f.kind == kind for task in f.tasks}
        found = any(f.kind == kind for f in confirmed(report))
        return found and named >= {f"task-{task}" for task in tasks}

    return caught


def _first(kind, task):
    wanted = (kind, f"task-{task}", "suspected")
    return lambda report: any((f.kind, f.task, f.evidence) == wanted for f in report.findings[:1])


def _one_task(label, agent, repeats, check, target):
    changes = {
        "tool": ("tool dropped", {"dropped": (7,)}),
        "argument": ("argument changed", {"changed": (7,)}),
    }
    return [
        Case(
            f"{what} in 1 of 20, {label}", _pair(agent, agent.but(**change), repeats), check(kind, 7), target
        )
        for kind, (what, change) in changes.items()
    ]


CHANGED = [
    *_one_task("steady, 3 repeats: confirmed", STEADY, 3, _names, 0.95),
    *_one_task("flaky, 5 repeats: confirmed", FLAKY, 5, _names, 0.9),
    *_one_task("flaky, 3 repeats: suspected and first", FLAKY, 3, _first, 0.9),
    Case(
        "another tool's argument in each of 8 of 20, flaky, 4 repeats: all 8 confirmed",
        _pair(FLAKY, FLAKY.but(changed=tuple(range(8))), 4),
        _names("argument", *range(8)),
        0.9,
    ),
    Case(
        "pass rate 80% to 60%, 50 × 4: red",
        _pair(FLAKY.but(tasks=50), FLAKY.but(tasks=50, pass_rate=0.6), 4),
        lambda report: report.verdict == "red",
        0.9,
    ),
    Case(
        "tokens up 30%, 50 × 4: confirmed",
        _pair(FLAKY.but(tasks=50), FLAKY.but(tasks=50, tokens=1.3), 4),
        _names("tokens"),
        0.95,
    ),
    Case(
        "a coding agent that gets stuck, 8 × 3: a loop is confirmed",
        _pair(CODING, CODING.but(stuck=0.8), 3),
        _names("loop"),
        0.9,
    ),
    Case(
        "a tool returns cents, 20 × 5: confirmed", _pair(LIVE, LIVE.but(cents=True), 5), _names("result"), 0.9
    ),
    Case(
        "tests run in 70% to 10% of runs, 20 × 3: confirmed",
        _pair(LIVE, LIVE.but(runs_tests=0.1), 3),
        lambda report: "bash(tests)" in {part.subject for f in confirmed(report) for part in f.parts},
        0.9,
    ),
    Case(
        "answers cut off in 5% to 50% of runs, 20 × 5: confirmed",
        _pair(LIVE, LIVE.but(cut_off=0.5), 5),
        _names("ending"),
        0.9,
    ),
]


def _failing_at_random(base, head, seed):
    """Real runs, of which base's all pass and a third of head's fail, whatever they did."""
    rng = random.Random(seed)
    return (
        replace(base, runs=[replace(run, passed=True) for run in base.runs]),
        replace(head, runs=[replace(run, passed=rng.random() > 1 / 3) for run in head.runs]),
    )


def _independent(name, cohorts):
    return Case(name, cohorts, lambda report: any(cause.failures for cause in report.causes), 0.1)


def _falls(label, agent, tasks, repeats, **changes):
    agent = agent.but(tasks=tasks, pass_rate=0.95)
    return _independent(
        f"{label}, {tasks} × {repeats}", _pair(agent, agent.but(pass_rate=0.6, **changes), repeats)
    )


_REAL_PAIRS = {"axi": ("axi-github-mcp-eager", "axi-github-mcp-search")} if TRIALS else {}

INDEPENDENT_FAILURES = [
    _falls("flaky", FLAKY, 20, 5),
    _falls("live results, actions and endings", LIVE.but(choices=3), 20, 5),
    _falls("live results, actions and endings", LIVE.but(choices=3), 60, 1),
    _falls("long coding runs", CODING, 8, 5),
    _falls("a tool dropped in 8 tasks as well", FLAKY, 20, 5, dropped=tuple(range(8))),
    _falls("a new call in every run as well", STEADY, 20, 5, extra_call=1),
    *(
        _independent(
            f"{name}, split", lambda seed, name=name: _failing_at_random(*split_at_random(name, seed), seed)
        )
        for name in TRIALS
        if not name.startswith("dfah")
    ),
    *(
        _independent(f"the {name} pair", lambda seed, pair=pair: _failing_at_random(*map(trial, pair), seed))
        for name, pair in _REAL_PAIRS.items()
    ),
]
"""The pass rate falls, and no behaviour has anything to do with it."""


def with_reruns(base, head, seed, first=3):
    """The final report as `agentdiff run` reaches it, and the tasks that it ran again."""
    before, after = base.cohort("base", first, seed), head.cohort("head", first, seed)
    report = compare_cohorts(before, after)
    if not (plan := plan_reruns(report, done=first)):
        return report, ()
    sides = (("base", base), ("head", head))
    fresh = [agent.cohort(ref, plan.repeats, f"{seed} again", plan.tasks).runs for ref, agent in sides]
    return final_report(before, after, *fresh), plan.tasks


@dataclass(frozen=True)
class IntervalCase:
    """A change across tasks whose true size is known."""

    name: str
    base: Agent
    head: Agent
    repeats: int
    subject: str
    truth: float

    def holds(self, seed):
        """Whether the interval holds the true size. None if the report has no such figure."""
        report = compare_cohorts(*_pair(self.base, self.head, self.repeats)(seed))
        parts = [part for finding in report.findings for part in finding.parts]
        sizes = [part.size for part in parts if (part.subject, part.task) == (self.subject, None)]
        return sizes[0].low <= self.truth <= sizes[0].high if sizes else None


def _intervals(repeats):
    agent, half = FLAKY.but(tasks=100 if repeats == 1 else 40), range(0, 100, 2)
    changes = {
        "pass rate 80% to 40%": ({"pass_rate": 0.4}, "pass_rate", -0.4),
        "half of the tasks from 80% to 0%": ({"pass_rates": dict.fromkeys(half, 0)}, "pass_rate", -0.4),
        "a tool in 20% to 70% of runs": ({"extra_call": 0.7}, "check_status", 0.5),
        "tokens up 50%": ({"tokens": 1.5}, "input_tokens", 0.5),
    }
    return [
        IntervalCase(
            f"{name}, {agent.tasks} × {repeats}", agent, agent.but(**change), repeats, subject, truth
        )
        for name, (change, subject, truth) in changes.items()
    ]


INTERVALS = [*_intervals(1), *_intervals(5)]
