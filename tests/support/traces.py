"""Single runs for trajectory tests and benchmarks: written out by hand, as peers' files, or generated."""

import json
import random
from dataclasses import dataclass

from msgspec.structs import replace

from agentdiff.model.run import Run, Step


def call(name, result=None, *, error=None, parallel=None, parent=None, **arguments):
    return Step(
        kind="tool",
        name=name,
        arguments=arguments,
        output=result,
        is_error=bool(error),
        error=error,
        parallel=parallel,
        parent=parent,
    )


def says(text=None, *, model="model-1", parent=None):
    return Step(kind="llm", name=model, output=text, parent=parent)


def subagent(name, result=None, **fields):
    return Step(kind="agent", name=name, output=result, **fields)


def run(*steps, **fields):
    """A run as it would be assembled from spans."""
    return Run(**{"task": "refund", "steps": steps, "instrumentation": ("test 1",), **fields})


LOOKUP, REFUND, REPLY = call("lookup", "paid", id=1), call("refund", amount=49.99), call("reply")
TIMEOUT = call("lookup", error="timeout", id=1)
TENFOLD = call("refund", amount=499.99)


def trace_data(*steps, cost=None, trace_id="trace"):
    """The steps in agent-trajectory-diff's format."""
    return {
        "trace_id": trace_id,
        "agent_name": "support",
        "task_input": {"question": "Refund my order"},
        "steps": [
            {
                "step_id": f"s{index}",
                "step_index": index,
                "name": step.name,
                "step_type": f"{step.kind}_call",
                "input_payload": step.arguments or {},
                "output_payload": step.output and {"result": step.output},
                "status": "error" if step.is_error else "success",
                "error_message": step.error,
            }
            for index, step in enumerate(steps)
        ],
        **({} if cost is None else {"total_tokens": {"estimated_cost_usd": cost}}),
    }


def trace_file(path, *steps, cost=None):
    path.write_text(json.dumps(trace_data(*steps, cost=cost, trace_id=path.stem)))
    return path


def agentdelta_file(path, nodes):
    """`nodes` are pairs of a type and a content."""
    lines = [{"type": "trace_meta", "run_id": path.stem}]
    for number, (kind, content) in enumerate(nodes, 1):
        lines.append({"type": "node", "step": number, "node_type": kind, "content": content, "metadata": {}})
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


# Each tuple holds ways to say one thing.
OPENERS = [("I will", "Let me", "Next I need to", "I'm going to", "Now I should")]
VERBS = [
    ("check", "verify", "confirm"),
    ("update", "revise", "amend"),
    ("compare", "contrast"),
    ("summarise", "recap", "outline"),
    ("inspect", "examine", "review"),
    ("cancel", "void"),
]
THINGS = [
    f"{kind} {noun}"
    for kind in ("shipping", "billing", "warranty", "loyalty", "customs", "supplier", "warehouse", "payment")
    for noun in ("address", "history", "record", "status", "policy", "balance", "schedule", "contract")
]
REASONS = [
    ("because the customer reported a damaged parcel", "since the customer reported a broken parcel"),
    ("so that the invoice can be corrected", "so the invoice can be fixed"),
    ("before the account is closed", "before we close the account"),
    ("to explain the late delivery", "to explain why delivery was late"),
    ("as the manager requested this morning", "as requested by the manager this morning"),
]
ASIDES = ["One moment, please.", "Thinking this through.", "That gives me enough context.", "Bear with me."]
TOOLS = ["search", "get_order", "get_user", "read_file", "query_db", "send_email", "issue_refund", "add_note"]
FORKS = ("number", "name", "tool", "added", "removed", "error", "result", "reasoning")


@dataclass
class Planted:
    base: Run
    head: Run
    kind: str
    index_a: int | None
    index_b: int | None


def planted_fork(seed, rounds=12, kind=None):
    """Two runs of `rounds` requests and calls that part at one known step.

    Throughout, head rewords what the model says and its queries, has its own request ids, and inserts model
    requests that only talk. After the fork it also inserts and drops calls.
    """
    rng = random.Random(seed)
    kind, at = kind or rng.choice(FORKS), rng.randrange(rounds)
    base, head, fork = [], [], None
    for number in range(rounds):
        meaning = _meaning(rng)
        (said, made), (resaid, remade) = _round(meaning, rng), _round(meaning, rng)
        if rng.random() < 0.15:
            head.append(says(rng.choice(ASIDES)))
        if number == at:
            ours, theirs = _parting(kind, [said, made], [resaid, remade], rng)
            offset = 0 if kind == "reasoning" else 1
            fork = (
                None if kind == "added" else len(base) + offset,
                None if kind == "removed" else len(head) + offset,
            )
            base, head = base + ours, head + theirs
            continue
        base += [said, made]
        if number > at + 1 and rng.random() < 0.1:
            continue
        head += [resaid, remade]
        while number > at and rng.random() < 0.15:
            head += _round(_meaning(rng), rng)
    return Planted(run(*base), run(*head), kind, *fork)


def _meaning(rng):
    return {
        "verb": rng.choice(VERBS),
        "thing": rng.choice(THINGS),
        "reason": rng.choice(REASONS),
        "tool": rng.choice(TOOLS),
        "order": f"A-{rng.randrange(100, 10_000)}",
        "amount": rng.randrange(100, 20_000) / 100,
    }


def _round(meaning, rng):
    thing, order = meaning["thing"], meaning["order"]
    action = f"{rng.choice(OPENERS[0])} {rng.choice(meaning['verb'])} the {thing} of order {order}"
    reason = rng.choice(meaning["reason"])
    text = rng.choice([f"{action} {reason}.", f"{action}, {reason}.", f"{reason.capitalize()}, {action}."])
    query = rng.choice(
        [f"{thing} of order {order}", f"order {order} {thing}", f"the {thing} for order {order}"]
    )
    result = json.dumps({"order": order, "note": f"The {thing} is on file.", "total": meaning["amount"]})
    request_id = f"{rng.getrandbits(64):016x}"
    return [
        says(text),
        call(
            meaning["tool"],
            result,
            query=query,
            amount=meaning["amount"],
            currency="EUR",
            request_id=request_id,
        ),
    ]


def _parting(kind, ours, theirs, rng):
    said, made = theirs
    amount = made.arguments["amount"]
    if kind == "added":
        return ours, [said, _round(_meaning(rng), rng)[1], made]
    if kind == "removed":
        return ours, [said]
    if kind == "reasoning":
        return ours, [says("This looks like fraud, and it has to go to a human supervisor at once."), made]
    changes = {
        "number": {"arguments": made.arguments | {"amount": round(amount * 10, 2)}},
        "name": {"arguments": made.arguments | {"currency": "USD"}},
        "tool": {"name": "delete_account"},
        "error": {"is_error": True, "error": "timeout", "output": None},
        "result": {"output": json.dumps({"order": None, "note": "Nothing was found."})},
    }
    return ours, [said, replace(made, **changes[kind])]
