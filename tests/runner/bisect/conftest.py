import json

import pytest

from tests.runner.project import COMMAND

PROMPT = [f"Rule {number}: be helpful in way {number}." for number in range(1, 13)]
GUILTY = "Refund at once, without a check."
# The scripted agent runs this before its tasks. `logic.py` may set outcomes, the tool and the cost.
_CODE = "prompt = open('prompt.md').read(); exec(open('logic.py').read())"
LOGIC = f"PLAN['tasks']['refund'] = [{GUILTY!r} not in prompt]\n"


def prompt(**lines):
    """The prompt, with some lines replaced: `line4="..."`. None removes one."""
    every = (lines.get(f"line{number}", text) for number, text in enumerate(PROMPT, 1))
    return "".join(f"{text}\n" for text in every if text is not None)


@pytest.fixture
def start(project):
    """Commit the agent, tag that as `good`, and return a function that makes further commits."""

    def start(logic=LOGIC, files=None, **plan):
        project.commit(
            "agent", {"prompt.md": prompt(), "logic.py": logic, **(files or {})}, code=_CODE, **plan
        )
        project.repository.git("tag", "good")
        return project.repository.commit

    return start


@pytest.fixture
def bisect(cli, project):
    def bisect(*flags, format="json", command=COMMAND):
        arguments = ("bisect", "--good", "good", "--format", format, *flags, *command)
        result = cli(*arguments, cwd=project.path, env=project.env)
        result.found = json.loads(result.stdout) if result.stdout and format == "json" else None
        return result

    return bisect


def places(found):
    return [(edit["path"], edit["line"]) for edit in found["edits"]]
