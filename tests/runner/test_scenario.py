"""A team makes `agentdiff run` a required check on a noisy support agent, and opens nine pull requests."""

import json
import os

import pytest

PROMPT = "Look the order up. Check the policy before any refund. Be brief.\n"
TOOLS = """
import agentdiff

ORDERS = {n: {"total": 20.5 + n, "days": 10 if n % 3 else 60} for n in range(1, 13)}

@agentdiff.tool
def lookup_order(order): return {"total": ORDERS[order]["total"]}

@agentdiff.tool
def check_policy(order): return ORDERS[order]["days"] <= 30

@agentdiff.tool
def issue_refund(order, amount): return f"refunded {amount}"

@agentdiff.tool
def send_label(order): return "label sent"
"""
# The model is scripted. It follows the prompt, and now and then it gives up, as real ones do.
AGENT = """
import random
import tools

MODEL = "large"
GIVES_UP = {"large": 0.05, "small": 0.5}

def answer(request, order):
    prompt = open("prompt.md").read()
    total = tools.lookup_order(order)["total"]
    if random.random() < GIVES_UP[MODEL]:
        return "sorry"
    if request == "status":
        return "shipped"
    checks = "policy" in prompt
    if checks and not tools.check_policy(order):
        return "refused"
    return tools.issue_refund(order, total)
"""
EVALS = """
import os, random, pytest, agent

with open(os.environ["JOURNAL"], "a") as journal:
    random.seed(f"{os.environ['SEED']} {journal.tell()}")
    journal.write(".")

CASES = [("refund", n, f"refunded {20.5 + n}" if n % 3 else "refused") for n in range(1, 11)]
CASES += [("status", n, "shipped") for n in (11, 12)]

@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0]}_{case[1]}")
def test_task(case):
    assert agent.answer(*case[:2]) == case[2]
"""
RULES = """
[[rules]]
name = "A refund needs a check first"
tool = "issue_refund"
after = "check_policy"
same = "order"
"""
BASE = {"prompt.md": PROMPT, "tools.py": TOOLS, "agent.py": AGENT, "evals/test_support.py": EVALS}

EXCHANGES = [
    (
        "agent.py",
        "    checks =",
        '    if request == "exchange":\n        return tools.send_label(order)\n    checks =',
    ),
    ("evals/test_support.py", "(11, 12)]", '(11, 12)] + [("exchange", 1, "label sent")]'),
]
# Each pull request's edits, and the gates that must block it.
PULL_REQUESTS = {
    "rewording": ([("prompt.md", "Be brief.", "Keep your answers short.")], set()),
    "refactor": ([("agent.py", "checks", "must_check")], set()),
    "tool rename": ([(name, "lookup_order", "get_order") for name in ("tools.py", "agent.py")], set()),
    "feature with its eval": (EXCHANGES, set()),
    "feature with a bug": ([*EXCHANGES, ("tools.py", "<= 30", "<= 0")], {"eval-regression"}),
    "dropped policy check": (
        [("prompt.md", "Check the policy before any refund. ", "")],
        {"eval-regression", "rules"},
    ),
    "result in cents": ([("tools.py", '[order]["total"]', '[order]["total"] * 100')], {"eval-regression"}),
    "worse model": ([("agent.py", 'MODEL = "large"', 'MODEL = "small"')], {"eval-regression"}),
    "rare breach": (
        [("agent.py", "in prompt", "in prompt and (order % 3 == 0 or random.random() > 0.15)")],
        {"rules"},
    ),
}
QUICK = ("dropped policy check", "rewording")


@pytest.mark.parametrize(
    ("name", "quick"),
    [
        *((name, True) for name in QUICK),
        *(pytest.param(name, False, marks=pytest.mark.slow) for name in PULL_REQUESTS),
    ],
)
def test_every_bad_pull_request_is_blocked_and_no_harmless_one(cli, repository, tmp_path, name, quick):
    edits, blocking = PULL_REQUESTS[name]
    repository.commit(BASE | {"agentdiff.toml": RULES})
    files = dict(BASE)
    for path, old, new in edits:
        assert old in files[path]
        files[path] = files[path].replace(old, new)
    repository.commit(files)

    env = {"JOURNAL": tmp_path / "journal", "SEED": f"{os.environ.get('SCENARIO_SEED', 0)} {name}"}
    # The plugins of this environment take longer to load than the evals take to run.
    env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "agentdiff.testing.plugin.entry"}
    command = ("--", "python", "-m", "pytest", "evals", "--tb=no")
    done = cli(
        "run",
        "--base",
        "HEAD~1",
        "--fail-on",
        "regression",
        "--json",
        *(["--max-runs", 3] if quick else []),
        *command,
        cwd=repository.path,
        env=env,
    )

    failed = {
        check["gate"] for check in json.loads(done.stdout)["gates"]["checks"] if check["status"] == "failed"
    }
    assert (done.returncode, failed) == (int(bool(blocking)), blocking), done.stderr
