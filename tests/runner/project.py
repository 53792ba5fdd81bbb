"""A repository with the scripted agent at two commits, and the record of the passes that it made."""

import json
import time
from pathlib import Path

AGENT = Path(__file__).with_name("scripted_agent.py")
COMMAND = ("--", "python", "-S", "agent.py")


class Project:
    def __init__(self, repository, journal):
        self.repository, self.path, self.journal = repository, repository.path, journal
        self.env = {"JOURNAL": str(journal)}

    def commit(self, name, files=None, *, folder=".", **plan):
        """`tasks` gives each task's outcome in one pass after another: a boolean, None, or a way to break."""
        plan = {"name": name, "tasks": {"refund": [True], "search": [True]}, **plan}
        own = {f"{folder}/agent.py": AGENT.read_text(), f"{folder}/plan.json": json.dumps(plan)}
        return self.repository.commit(own | (files or {}))

    def branch(self, base=None, head=None, **both):
        """Commit base on main, then head on a branch."""
        self.base = self.commit("base", **both | (base or {}))
        self.repository.git("switch", "--quiet", "--create", "change")
        self.head = self.commit("head", **both | (head or {}))

    @property
    def passes(self):
        lines = self.journal.read_text().splitlines() if self.journal.exists() else []
        return [json.loads(line) for line in lines]

    @property
    def order(self):
        return [entry["name"] for entry in self.passes]

    def hanging_process(self):
        """The id of the grandchild that a hanging pass started, once there is one."""
        path = Path(f"{self.journal}.pid")
        eventually(lambda: path.exists() and path.read_text())
        return int(path.read_text())

    def assert_no_worktrees_are_left(self):
        assert len(self.repository.git("worktree", "list").splitlines()) == 1
        assert not any(Path(entry["cwd"]).parent.parent.exists() for entry in self.passes)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def notes(report):
    return {note["kind"]: note for note in report["validity"]}
