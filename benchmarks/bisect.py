"""How many repeats the search for a commit takes, and how often it is right, beside git bayesect.

    pip install git-bayesect  # optional
    python -m benchmarks.bisect --trials 1000

One commit of 64, drawn at random, raises the failure rate of one task. Ours first
shows that the change reproduces, with at least three repeats at each end, and that is counted apart.
"""

import argparse
import importlib.util

import numpy as np

from agentdiff.diff.bisect.minimize import Minimizer
from agentdiff.diff.bisect.search import Known, Search, chain, hinted, reproduce

COMMITS = 64
CASES = ((0.0, 1.0), (0.1, 0.9), (0.1, 0.5))


class Agent:
    def __init__(self, rng, rates):
        self.rng, self.rates, self.guilty, self.repeats = rng, rates, int(rng.integers(COMMITS)), 0

    def fails(self, is_bad):
        self.repeats += 1
        return float(self.rng.random() < self.rates[int(is_bad)])

    def at(self, commit):
        return self.fails(commit >= self.guilty)

    def reproduced(self):
        first = Known(*(tuple(self.fails(side) for _ in range(3)) for side in (0, 1)))
        return reproduce(first, self.fails, most=60)


def ours(agent):
    """The commit, or None if the change did not reproduce, and the repeats that reproducing took."""
    known, spent = agent.reproduced(), agent.repeats
    if not known.differ:
        return None, spent
    search = Search(chain(COMMITS), known)
    return (search.probabilities.argmax() if search.run(agent.at) else None), spent


def with_behaviour(agent, *, bystander=False):
    """A behaviour that always shows leads the way, and the outcome has the last word."""
    known, spent = agent.reproduced(), agent.repeats
    if not known.differ:
        return None, spent
    changed_at, outcomes = int(agent.rng.integers(COMMITS)) if bystander else agent.guilty, []

    def behaviour(commit):
        outcomes.append((commit, agent.at(commit)))
        return float(commit >= changed_at)

    lead = Search(chain(COMMITS), Known((0.0,) * len(known.good), (1.0,) * len(known.bad)))
    lead.run(behaviour)
    search = Search(chain(COMMITS), known, hinted(lead.probabilities))
    for commit, outcome in outcomes:
        search.record(commit, outcome)
    return (search.probabilities.argmax() if search.run(agent.at) else None), spent


def bayesect(agent):
    from git_bayesect import Bisector

    # It numbers commits from the newest.
    peer = Bisector([1.0] * COMMITS)
    while peer.distribution.max() < 0.95 and agent.repeats < 2000:
        at = peer.select()
        peer.record(at, bool(agent.at(COMMITS - 1 - at)))
    return COMMITS - 1 - peer.distribution.argmax(), 0


def hunks(rng, rates, needed):
    """Whether exactly the `needed` guilty hunks of 16 are found, and in how many repeats."""
    agent, guilty = Agent(rng, rates), set(rng.choice(16, needed, replace=False).tolist())
    while not (known := agent.reproduced()).differ:
        pass
    spent = agent.repeats
    found = Minimizer(lambda applied: agent.fails(guilty <= applied), known).smallest(range(16))
    return set(found) == guilty, agent.repeats - spent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    tools = {"agentdiff": ours}
    if importlib.util.find_spec("git_bayesect"):
        tools["git bayesect"] = bayesect
    led = {
        "agentdiff, led by a behaviour": with_behaviour,
        "agentdiff, misled by a behaviour": lambda agent: with_behaviour(agent, bystander=True),
    }
    print("| Failure rate | Tool | Answered | Right | Median repeats: search | With reproducing |")
    print("|---|---|---|---|---|---|")
    for rates in CASES:
        for name, tool in (tools | (led if rates == CASES[-1] else {})).items():
            agents = [Agent(rng, rates) for _ in range(options.trials)]
            rows = [(agent, *tool(agent)) for agent in agents]
            done = np.array([(c == a.guilty, a.repeats - n, a.repeats) for a, c, n in rows if c is not None])
            print(
                f"| {rates[0]:.0%} to {rates[1]:.0%} | {name} | {len(done) / len(rows):.1%} "
                f"| {done[:, 0].mean():.1%} | {np.median(done[:, 1]):.0f} | {np.median(done[:, 2]):.0f} |"
            )
    for rate in (0.1, 0.5):
        blamed = np.mean([ours(Agent(rng, (rate, rate)))[0] is not None for _ in range(options.trials)])
        print(f"| {rate:.0%}, unchanged | agentdiff | {blamed:.1%} | | | |")
    print("\n| Failure rate | Guilty hunks of 16 | Exactly those found | Median repeats |\n|---|---|---|---|")
    for rates in CASES:
        for needed in (1, 2):
            done = np.array([hunks(rng, rates, needed) for _ in range(options.trials // 4)])
            case = f"{rates[0]:.0%} to {rates[1]:.0%}"
            print(f"| {case} | {needed} | {done[:, 0].mean():.1%} | {np.median(done[:, 1]):.0f} |")


if __name__ == "__main__":
    main()
