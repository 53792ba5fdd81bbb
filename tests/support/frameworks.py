"""The agents of examples/frameworks, run for real against the scripted model."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from agentdiff.runner.process.environment import child_environment
from agentdiff_collector.server import running_collector
from tests.support.collector import stored
from tests.support.model import scripted_model
from tests.support.places import ROOT, program

EXAMPLES = ROOT / "examples" / "frameworks"
REVIEW = "Review Emma."
SCRIPT = {
    REVIEW: ["A comedy of good intentions."],
    "It is loan L-7.": [[("renew_loan", {"loan": "L-7", "days": 14})], "It is renewed."],
    "Please renew my loan.": ["Which loan is it?"],
    "Recommend a novel.": [[("find_book", {"title": "Emma"})], [("critic", REVIEW)], "Try Emma."],
    "Are Emma and Ulysses on the shelf?": [
        [("find_book", {"title": "Emma"}), ("find_book", {"title": "Ulysses"})],
        "Only Emma is.",
    ],
}
# No package may report its usage, or fetch anything.
QUIET = {
    "AGNO_TELEMETRY": "false",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "1",
}


def library_script():
    """It keeps its own place in each conversation, since smolagents rewrites the history that it sends."""
    replies = {key: iter(steps) for key, steps in SCRIPT.items()}

    def script(request):
        said = json.dumps(request.body.get("messages") or request.body["input"])
        asked = [key for key in SCRIPT if key in said and key != REVIEW] or [REVIEW]
        reply = next(replies[max(asked, key=said.rfind)])
        if isinstance(reply, str):
            return [("final_answer", {"answer": reply})] if "final_answer" in request.tools else reply
        return [
            _delegation(request) if name == "critic" else (_offered(request, name), arguments)
            for name, arguments in reply
        ]

    return script


def _offered(request, name):
    return next(offered for offered in request.tools if offered.endswith(name))


def _delegation(request):
    """Each framework has a name of its own for the argument that a subagent takes."""
    if "critic" in request.tools:
        return "critic", {next(iter(request.tools["critic"]["properties"])): REVIEW}
    if "Agent" in request.tools:
        return "Agent", {
            "subagent_type": "critic",
            "description": "Review",
            "prompt": REVIEW,
            "run_in_background": False,
        }
    return "delegate_work_to_coworker", {"task": REVIEW, "context": "None.", "coworker": "critic"}


def installed(recipe, folder):
    """The command that runs `recipe`, once its packages are in `folder`."""
    if recipe.file.endswith(".mjs"):
        node = program("node")
        env = os.environ | {"PATH": os.pathsep.join([str(Path(node).parent), os.environ["PATH"]])}
        install = [
            program("npm"),
            "install",
            "--prefix",
            folder,
            "--no-audit",
            "--no-fund",
            "--ignore-scripts",
        ]
        subprocess.run([*install, *recipe.packages], check=True, env=env)
        return [node, shutil.copy(EXAMPLES / recipe.file, folder), *recipe.arguments]
    return [python_with(recipe.packages, folder), EXAMPLES / recipe.file, *recipe.arguments]


def python_with(packages, folder):
    """The interpreter of a new environment that has these packages, and nothing of agentdiff."""
    python = folder / "venv" / "bin" / "python"
    subprocess.run([program("uv"), "venv", "-q", "--python", sys.executable, folder / "venv"], check=True)
    subprocess.run([program("uv"), "pip", "install", "-q", "--python", python, *packages], check=True)
    return python


def recorded(recipe, command, folder):
    """Run `command` as `agentdiff exec` would. Gives the records that it sent, and what the model served."""
    store = folder / "store"
    with (
        scripted_model(library_script()) as model,
        running_collector(store, grpc_port=0, http_port=0) as collector,
    ):
        inherited = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "LANGSMITH_ENDPOINT": collector.http_endpoint,
        }
        inherited |= QUIET | model.environment | recipe.variables
        env = child_environment(collector.http_endpoint, ref="recipe", repeat="1", inherited=inherited)
        done = subprocess.run(
            command, env=env, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stderr
    served = {
        "requests": len(model.served),
        "input_tokens": sum(each.input_tokens for each in model.served),
        "cached_tokens": sum(each.cached_tokens for each in model.served),
        "output_tokens": sum(each.output_tokens for each in model.served),
        "calls": [list(call) for each in model.served for call in each.calls],
    }
    return stored(store), served
