"""A simulated agent, for tests and benchmarks of the verdicts. The same seed gives the same runs."""

import json
import math
import random
from dataclasses import dataclass, field, replace
from functools import cache

from msgspec import structs

from agentdiff.model.run import Cohort, Run, Step

TOOLS = [
    "search",
    "lookup_order",
    "issue_refund",
    "read_file",
    "write_file",
    "send_email",
    "query_sales",
    "get_weather",
    "book_flight",
    "translate",
    "create_ticket",
    "get_user",
]
WORDS = [
    "broken",
    "late",
    "damaged",
    "wrong",
    "missing",
    "faulty",
    "cracked",
    "torn",
    "unwanted",
    "duplicate",
    "delayed",
    "incomplete",
]


@dataclass(frozen=True, kw_only=True)
class Agent:
    """Steady by default. Task n is `task-n`; it calls three tools, and the changes act on the second."""

    tasks: int = 20
    pass_rate: float = 1.0
    extra_call: float = 0.0
    token_noise: float = 0.0
    """The standard deviation of tokens, as a share of their mean."""
    heavy_tails: bool = False
    """Tokens and time follow a Pareto law, and retries a geometric one."""
    choices: int = 1
    """The values that one argument, and the answer, are drawn from."""
    tools: int = len(TOOLS)
    """With more than the usual dozen, each extra call is to any of them."""
    captured: float = 1.0
    """The share of runs whose arguments and answer are recorded."""
    tokens: float = 1.0
    latency: float = 1.0
    dropped: tuple[int, ...] = ()
    """Tasks that skip their second tool."""
    changed: tuple[int, ...] = ()
    """Tasks that pass their second tool ten times the amount."""
    pass_rates: dict[int, float] = field(default_factory=dict)
    """Tasks with a pass rate of their own."""
    outages: float = 0.0
    """The share of repeats in which every run fails at its first request, with no status to say why."""
    swaps: float = 0.0
    """The share of repeats in which the first two tools trade places, as when a set orders them."""
    wander: float = 0.0
    """The standard deviation between repeats of the pass rate, and of the logarithm of tokens and time."""

    def but(self, **changes):
        return replace(self, **changes)

    def tool(self, task, position=1):
        number = (task + 5 * position) % self.tools
        return TOOLS[number] if number < len(TOOLS) else f"tool_{number}"

    def cohort(self, ref, repeats, seed=0, only=None):
        """`repeats` is a number, or a range to draw each task's from. `only` names the tasks to run."""
        rng = random.Random(f"{ref} {seed}")
        processes = cache(lambda repeat: self._in_process(random.Random(f"{ref} {seed} {repeat}")))
        runs = [
            processes(repeat).run(task, rng, ref, repeat, process=f"{seed} {repeat}")
            for task in range(self.tasks)
            if only is None or f"task-{task}" in only
            for repeat in range(repeats if isinstance(repeats, int) else rng.choice(repeats))
        ]
        return Cohort(ref=ref, runs=runs)

    def _in_process(self, rng):
        """This agent, with what one process decides for all of its runs."""
        return self.but(
            outages=float(rng.random() < self.outages),
            swaps=float(rng.random() < self.swaps),
            pass_rate=self.pass_rate + rng.gauss(0, self.wander),
            tokens=self.tokens * rng.lognormvariate(0, self.wander),
            latency=self.latency * rng.lognormvariate(0, self.wander),
        )

    def traffic(self, ref, size, seed=0):
        """Runs whose prompts never repeat."""
        rng = random.Random(f"{ref} {seed}")
        runs = [
            self.run(rng.randrange(self.tasks), rng, ref, n, name=f"{ref} prompt {n}") for n in range(size)
        ]
        return Cohort(ref=ref, runs=runs)

    def run(self, task, rng, ref, repeat, name=None, process=None):
        captured = rng.random() < self.captured
        calls = self._calls(task, rng)
        size = self.tokens * (1 + task % 5) * self._noise(rng, self.token_noise)
        tokens_in, tokens_out = (
            round(2000 * size),
            round(300 * self.tokens * self._noise(rng, self.token_noise)),
        )
        steps = []
        for tool, arguments in calls:
            steps += [
                Step(kind="llm", name="model-1"),
                Step(kind="tool", name=tool, arguments=arguments if captured else None),
            ]
        run = Run(
            task=name or f"task-{task}",
            task_source="prompt" if name else "tag",
            key=f"{ref}-{task}-{repeat}-{rng.getrandbits(24):x}",
            ref=ref,
            repeat=process,
            agent="support",
            steps=[*steps, Step(kind="llm", name="model-1")],
            output=f"The answer to question {task}, in wording {rng.randrange(self.choices)}."
            if captured
            else None,
            passed=rng.random() < self.pass_rates.get(task, self.pass_rate),
            llm_calls=len(calls) + 1,
            input_tokens=tokens_in,
            output_tokens=tokens_out,
            cost_usd=(3 * tokens_in + 15 * tokens_out) / 1e6,
            duration_ms=4000 * self.latency * self._noise(rng, 0.2),
        )
        if self.outages == 1:
            failed = Step(kind="llm", name="model-1", is_error=True, error="APIError")
            unknown = dict.fromkeys(("output", "input_tokens", "output_tokens", "cost_usd"))
            return structs.replace(
                run, steps=[failed], passed=False, error="APIError", llm_calls=1, **unknown
            )
        return run

    def _calls(self, task, rng):
        amount = round((49.99 + task) if task not in self.changed else (499.99 + 10 * task), 2)
        calls = [
            (self.tool(task, 0), {"query": f"item {task}", "limit": 10 + rng.randrange(self.choices)}),
            (self.tool(task), {"amount": amount, "request_id": f"{rng.getrandbits(64):016x}"}),
            (self.tool(task, 2), {"reason": "It was " + " and ".join(rng.sample(WORDS, 4))}),
        ]
        if self.swaps == 1:
            calls[0], calls[1] = calls[1], calls[0]
        if task in self.dropped:
            del calls[1]
        if rng.random() < self.extra_call:
            many = self.tools > len(TOOLS)
            calls.append((f"tool_{rng.randrange(self.tools)}" if many else "check_status", {"item": task}))
        while self.heavy_tails and rng.random() < 0.3:
            calls.append(calls[-1])
        return calls

    def _noise(self, rng, spread):
        if self.heavy_tails:
            return rng.paretovariate(1.2)
        sigma = math.sqrt(math.log(1 + spread**2))
        return rng.lognormvariate(-(sigma**2) / 2, sigma)


@dataclass(frozen=True, kw_only=True)
class CodingAgent(Agent):
    """Reads files, then edits and reruns one script until it works, in 20 to 100 calls."""

    stuck: float = 0.0
    """The share of runs that rerun the failing script five times with no edit between."""

    def run(self, task, rng, ref, repeat, name=None, process=None):
        def call(tool, result, **arguments):
            return [
                Step(kind="llm", name="model-1"),
                Step(kind="tool", name=tool, arguments=arguments, output=result),
            ]

        def test(result):
            return call("bash", result, command=f"python reproduce_{task}.py")

        steps = []
        for _ in range(rng.randint(8, 30)):
            path = f"src/module_{rng.randrange(40)}.py"
            steps += call(
                "bash", f"The text of {path}", command=f"{rng.choice(['cat', 'head', 'wc'])} {path}"
            )
        for _ in range(rng.randint(6, 35)):
            steps += call("edit", "Edited.", path=f"src/module_{task}.py", text=f"x = {rng.random()}")
            steps += test(rng.choice(["AssertionError", "TypeError"]))
        if rng.random() < self.stuck:
            steps += test("AssertionError") * 5
        short = super().run(task, rng, ref, repeat, name, process)
        return structs.replace(short, steps=steps, llm_calls=len(steps) // 2, input_tokens=500 * len(steps))


@dataclass(frozen=True, kw_only=True)
class LiveAgent(Agent):
    """Its tools answer with live data and now and then with an error, and its runs end in many ways."""

    cents: bool = False
    """The first tool gives its total in cents."""
    runs_tests: float = 0.7
    cut_off: float = 0.05

    def run(self, task, rng, ref, repeat, name=None, process=None):
        plain = super().run(task, rng, ref, repeat, name, process)

        def answered(step):
            total = (15.25 + task) * (100 if self.cents and step.name == self.tool(task, 0) else 1)
            result = {"total": total, "stock": rng.randrange(3), "rate": rng.random()}
            result |= {"note": "late"} if rng.random() < 0.2 else {}
            output = json.dumps(result) if rng.random() > 0.03 else "Could not reach the server."
            return structs.replace(step, output=output) if step.kind == "tool" else step

        commands = [f"cd src && {rng.choice(['ls', 'grep -r x', 'git status', 'cat a.py | head'])}"]
        commands += ["python -m pytest -q"] * (rng.random() < self.runs_tests)
        steps = [
            *map(answered, plain.steps[:-1]),
            *(
                Step(kind="tool", name="editor", arguments={"command": action}, is_error=rng.random() < 0.1)
                for action in rng.choices(["view", "create", "str_replace"], k=3)
            ),
            *(Step(kind="tool", name="bash", arguments={"command": command}) for command in commands),
            Step(
                kind="llm", name="model-1", finish_reason="length" if rng.random() < self.cut_off else "stop"
            ),
        ]
        return structs.replace(
            plain,
            steps=steps,
            ending=rng.choices(["done", "max_steps", "gave_up"], [8, 1, 1])[0],
            failed_checks=() if plain.passed else (rng.choice(["amount", "tone"]),),
        )


STEADY = Agent()
FLAKY = Agent(pass_rate=0.8, extra_call=0.2, token_noise=0.3)
LIVE = LiveAgent(pass_rate=0.8, extra_call=0.2, token_noise=0.3)
CODING = CodingAgent(tasks=8, pass_rate=0.6, token_noise=0.3)
