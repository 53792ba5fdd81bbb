"""Ends the demo with a real `agentdiff bisect`, in a temporary repository that has a store of its own."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from agentdiff.app.demo.prompts import versions
from agentdiff.model.errors import ComparisonError
from agentdiff.model.terminal import say

_IDENTITY = {"NAME": "agentdiff", "EMAIL": "agentdiff@invalid", "DATE": "2000-01-01T00:00:00Z"}
_AGENT = ("-P", "-m", "agentdiff.app.demo.agent", "prompt.md", "1")


def bisect_demo() -> None:
    if not shutil.which("git"):
        say("The demo ends with `agentdiff bisect`, which needs git, and git is not installed.", "yellow")
        return
    # No setting of the user's may point this at their repository, their store or their hooks.
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("GIT_", "AGENTDIFF_", "OTEL_"))
    }
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    env |= {
        f"GIT_{who}_{what}": value for who in ("AUTHOR", "COMMITTER") for what, value in _IDENTITY.items()
    }
    with tempfile.TemporaryDirectory(prefix="agentdiff-demo-") as folder:

        def run(*command: str) -> None:
            done = subprocess.run(command, cwd=folder, env=env, stderr=subprocess.PIPE, text=True)
            if done.returncode:
                raise ComparisonError(f"the demo's bisection failed: {done.stderr.strip()}")

        run("git", "init", "--quiet")
        for version in versions():
            Path(folder, "prompt.md").write_text(version.prompt, encoding="utf-8")
            run("git", "add", "prompt.md")
            run("git", "commit", "--quiet", "--message", version.subject)
        flags = ("--good", f"HEAD~{len(versions()) - 1}", "--capture", "otlp")
        say("\nWhich line did it? Running `agentdiff bisect` on the demo's own commits...", "bold")
        sys.stdout.flush()
        run(sys.executable, "-P", "-m", "agentdiff", "bisect", *flags, "--", sys.executable, *_AGENT)
