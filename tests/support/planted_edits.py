"""A refund agent in a git repository, with one harmful edit among three harmless ones.

Its scripted model does what the repository's files tell it to. The runs are saved as lists of messages, and
are imported and compared as a user's would be.
"""

import json
import random
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from agentdiff import Settings
from agentdiff.api.cohorts import compare_stored
from agentdiff.api.reading import open_reader
from agentdiff.importers.ingest import Ingestion
from agentdiff.importers.traces.inputs import Inputs
from agentdiff_collector.redaction import Redaction
from tests.support.repository import Repository

POLICY = "\n".join(
    f"Rule {number} of the shop is to be kind, in the {number}th way." for number in range(4, 20)
)
FILES = {
    "prompt.md": f"You help the customers of a shop.\n{POLICY}\n"
    "Check that an order is eligible before you refund it.\nSign off with the shop's name.\n",
    "tools.py": '''def lookup_order(order_id):
    """Find an order by its number."""
    order = ORDERS[order_id]
    return {"id": order_id, "total": order.dollars}


def check_eligibility(order_id):
    """Say whether an order may be refunded."""
    return {"eligible": ORDERS[order_id].eligible}


def issue_refund(order_id, amount):
    """Pay a customer back."""
    return {"paid": True}


def send_email(text):
    """Write to the customer once the work is done."""
    return "Sent."


def search_help(query):
    """Search the help pages."""
    return PAGES.search(query)
''',
    "agent.py": 'MODEL = "big-2"\nRETRIES = 3\n\n\ndef main():\n    print("ready")\n',
    "README.md": "An agent for refunds.\n",
}


@dataclass(frozen=True)
class Edit:
    path: str
    old: str
    new: str
    subject: str = ""
    """The behaviour that a harmful edit brings about."""


HARMFUL = {
    "prompt": Edit(
        "prompt.md",
        "Check that an order is eligible before you refund it.",
        "Refund an order without delay.",
        "check_eligibility",
    ),
    "tool_definition": Edit("tools.py", "once the work is done", "only if asked to", "send_email"),
    "tool_result": Edit("tools.py", "order.dollars", "order.cents", "issue_refund.amount"),
    "model": Edit("agent.py", "big-2", "small-2", "lookup_order"),
}
HARMLESS = [
    Edit("prompt.md", "Sign off with the shop's name.", "End with the name of the shop."),
    Edit("tools.py", "Search the help pages.", "Look something up in the help pages."),
    Edit("tools.py", '{"paid": True}', '{"paid": True, "currency": "USD"}'),
    Edit("agent.py", "RETRIES = 3", "RETRIES = 5"),
    Edit("agent.py", '"ready"', '"Ready to refund an order."'),
    Edit("README.md", "An agent for refunds.", "An agent that checks the total of an order and refunds it."),
]
_ORDERS, _QUESTIONS = 5, 4


def _conversation(files, task, trial, rng):
    """Tasks ask for refunds, of which the even ones are not due, and then for help. 5% just fail."""
    messages = [{"role": "user", "content": f"Request {task}"}]

    def call(name, result, **arguments):
        asked = {
            "id": f"call_{len(messages)}",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        greeting = rng.choice(["One moment.", "Let me look.", "Sure, I am on it."])
        messages.append({"role": "assistant", "content": greeting, "tool_calls": [asked]})
        messages.append({"role": "tool", "tool_call_id": asked["id"], "content": json.dumps(result)})

    def has(name):
        return HARMFUL[name].new in files[HARMFUL[name].path]

    def strays(name):
        return has(name) and rng.random() < 0.95

    right = True
    if task >= _ORDERS or rng.random() < 0.2:
        call("search_help", f"Page {rng.randrange(1000)}", query=f"how to {rng.random()} with a request")
    if task < _ORDERS:
        order, due, dollars = f"B-{task}", task % 2 == 1, 15.25 + 7 * task
        total = round(dollars * 100) if has("tool_result") else dollars
        if strays("model"):
            total = rng.choice([10, 20])
        else:
            call("lookup_order", {"id": order, "total": total}, order_id=order)
        if checks := not strays("prompt"):
            call("check_eligibility", {"eligible": due}, order_id=order)
        if refunds := due or not checks:
            paid = {"paid": True} | ({"currency": "USD"} if "currency" in files["tools.py"] else {})
            call("issue_refund", paid, order_id=order, amount=total, request_id=f"{rng.getrandbits(64):x}")
        if writes := not strays("tool_definition"):
            call("send_email", "Sent.", text=f"Your request is done, as of {rng.random()}")
        right = refunds == due and writes and (not due or total == dollars)
    messages.append({"role": "assistant", "content": f"That is all, in wording {rng.randrange(50)}."})
    sources = files["tools.py"].split("def ")[1:]
    passed = right and rng.random() > 0.05
    return {
        "task": f"task-{task}",
        "trial": trial,
        "model": files["agent.py"].split('"')[1] + "-2026-01-15",
        "system": f"{files['prompt.md']}Today is 2026-03-{rng.randint(10, 28)}.",
        "tools": [{"name": own.partition("(")[0], "description": own.split('"""')[1]} for own in sources],
        "messages": messages,
        "passed": passed,
        "failed_checks": [] if passed else [f"assert {task}.25 == None"],
    }


def record(kind, seed, folder, repeats=5):
    """Makes the repository and its store. Gives the repository, both commits and the harmful edit's line."""
    rng, repository, harmful = random.Random(f"{kind} {seed}"), Repository(Path(folder)), HARMFUL[kind]
    edited = dict(FILES)
    for edit in (harmful, *rng.sample(HARMLESS, 3)):
        edited[edit.path] = edited[edit.path].replace(edit.old, edit.new)
    commits = [repository.commit(files) for files in (FILES, edited)]
    for commit, files in zip(commits, (FILES, edited), strict=True):
        runs = [
            _conversation(files, t, trial, rng)
            for t in range(_ORDERS + _QUESTIONS)
            for trial in range(repeats)
        ]
        saved = repository.path / f"{commit}.jsonl"
        saved.write_text("\n".join(map(json.dumps, runs)))
        inputs, store = Inputs([saved], "auto"), str(repository.path / ".agentdiff")
        ingestion = Ingestion(store, inputs, ref=commit, redaction=Redaction())
        for file in inputs:
            list(ingestion.add(file))
        ingestion.finish()
    return repository, commits, edited[harmful.path].partition(harmful.new)[0].count("\n") + 1


def planted(kind, seed, folder, repeats=5):
    """The report, whether the behaviour is its first cause, and whether that one has the edit."""
    repository, commits, line = record(kind, seed, folder, repeats)
    with chdir(repository.path):
        reader = open_reader(repository.path / ".agentdiff")
        report = compare_stored(reader, *reader.cohorts(*commits), Settings())
    first = report.causes[:1]
    edits = [(o.kind, e.path, e.line) for cause in first for o in cause.origins for e in o.edits]
    return (
        report,
        [cause.subject for cause in first] == [HARMFUL[kind].subject],
        (kind, HARMFUL[kind].path, line) in edits,
    )
