"""Cohorts with known changes, for tests of how a comparison is shown."""

import random
from functools import cache

from agentdiff.api.cohorts import compare
from agentdiff.importers.run_spans import records_of_run
from agentdiff.model.run import Cohort, Run, Step
from agentdiff_collector.store import Store

START_NS = 1_790_000_000 * 10**9

# Everything that some format might obey. It is short, so that no report clips it.
HOSTILE = [
    "<script>document.title='hacked'</script>",
    '"><img src=x onerror=alert(1)>',
    "</style></title></svg><h1 id=injected>",
    "@octocat #12 GH-3 www.example.com :tada:",
    "[a](http://example.com) ![b](c) **d** `e` _f_",
    "a | b \\| c\n\n# heading\n</details><!--",
    "\x1b[2J\x1b]0;title\x07\x9b31m\r\u202eevil",
    "[bold red]{{ 7 * 7 }} $x$ ]]> &amp; \uffff\x00",
]


def call(name, **arguments):
    return Step(kind="tool", name=name, arguments=arguments, output="done", duration_ms=40)


def cohort(ref, plans, *, repeats=5, model="gpt-4o-mini", failing=(), system_prompt=None, **fields):
    """`plans` gives each task's tool calls. Tokens and times vary from run to run."""
    rng, runs = random.Random(f"{ref} {model}"), []
    for _ in range(repeats):
        for task, calls in plans.items():
            steps = []
            for number, step in enumerate([*calls, None]):
                tokens = round((400 + 150 * number) * rng.uniform(0.85, 1.15))
                usage = {
                    "input_tokens": tokens,
                    "output_tokens": rng.randint(30, 50),
                    "cost_usd": tokens / 4e5,
                    "system_prompt": system_prompt,
                }
                steps += [Step(kind="llm", name=model, duration_ms=rng.uniform(300, 600), **usage)]
                steps += [step] if step else []
            own = {
                "key": f"{ref}{len(runs)}",
                "agent": "support",
                "passed": task not in failing,
                "start_ns": START_NS + len(runs) * 60 * 10**9,
                "instrumentation": ("shop-agent 1.2",),
            }
            runs.append(Run(task=task, ref=ref, steps=steps, **own | fields))
    return Cohort(ref=ref, runs=runs)


def shop(ref, *, buggy=False, **options):
    """With `buggy`: a refund ten times too large, a retry loop, and one tool in place of another."""
    plans = {
        "refund": [
            call("lookup_order", order="A-100"),
            call("issue_refund", amount=499.99 if buggy else 49.99),
        ],
        "capital": [call("search", query="capital of Australia")] * (4 if buggy else 1),
        "notes": [call("list_files"), call("grep" if buggy else "read_file", path="notes.md"), call("reply")],
        "greeting": [],
    }
    return cohort(ref, plans, **options)


@cache
def changed():
    """A report of the shop's three bugs, and its cohorts."""
    return compared(shop("base"), shop("head", buggy=True))


@cache
def careless():
    """A line of the system prompt is replaced, and two of nine tests then skip a check and fail."""

    def side(ref, rule, skipping):
        tasks = {f"evals/test_support.py::test_refund[B-{number}]": number for number in range(9)}
        plans = {
            task: [
                call("lookup_order", order=f"B-{number}"),
                *[call("check_eligibility", order=f"B-{number}")] * (number not in skipping),
                call("reply"),
            ]
            for task, number in tasks.items()
        }
        failing = [task for task, number in tasks.items() if number in skipping]
        system_prompt = f"You work in a shop.\n{rule}\nBe brief."
        return cohort(
            ref, plans, failing=failing, system_prompt=system_prompt, prompt="I want my money back."
        )

    return compared(
        side("base", "Check that an order is eligible.", ()), side("head", "Refund at once.", (3, 4))
    )


@cache
def hostile():
    """Tasks, tools, arguments, values, models and refs, all named to do harm."""

    def side(ref, value):
        plans = {text: [call(text, **{text: value + text}), call(value + text)] for text in HOSTILE}
        fields = {"prompt": HOSTILE[0], "output": HOSTILE[1], "instrumentation": (HOSTILE[3],)}
        return cohort(ref, plans, model=HOSTILE[2], **fields)

    return compared(side("<b>base</b>&x=1", "a"), side("@head/../#\"'", "b"))


@cache
def sprawling(tasks=120):
    """A different change in each of many tasks, all with long names."""

    def side(ref, shift):
        plans = {f"{n} {'task 語 ' * 40}": [call(f"{'tool_' * 30}{n}", size=n + shift)] for n in range(tasks)}
        return cohort(ref, plans, repeats=7)

    return compared(side("base", 0), side("head", 1000))


def compared(base, head, **options):
    return compare(base, head, **options), (base, head)


def stored(location, *cohorts):
    store = Store.open(location, create=True)
    store.append([record for side in cohorts for run in side.runs for record in records_of_run(run)])
    return store
