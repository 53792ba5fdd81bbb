"""`AGENTDIFF_TASKS`: the tasks that a command is asked to run. Standard library only.

The value is one CSV row, so it is plain comma-separated names unless a name needs quoting.
"""

import csv
import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence

VARIABLE = "AGENTDIFF_TASKS"


def format_tasks(tasks: Iterable[str]) -> str:
    row = io.StringIO()
    csv.writer(row).writerow(tasks)
    return row.getvalue().removesuffix("\r\n")


def parse_tasks(text: str) -> tuple[str, ...]:
    return tuple(name for row in csv.reader(io.StringIO(text, newline="")) for name in row if name)


def requested_tasks(env: Mapping[str, str] = os.environ) -> tuple[str, ...]:
    """The names and patterns that this process was given. Empty means every task."""
    return parse_tasks(env.get(VARIABLE, ""))


def is_selected(task: str, patterns: Sequence[str]) -> bool:
    """Whether a pattern names `task`, or whole parts of it. With no patterns, every task is selected.

    Parts are separated as in paths and pytest ids, so `billing` selects `billing/refund`, and both
    `test_refund` and `large` select `evals/test_shop.py::test_refund[large]`. `*` is the only wildcard.
    """
    return not patterns or task in patterns or any(re.search(_regex(pattern), task) for pattern in patterns)


def _regex(pattern: str) -> str:
    body = ".*".join(map(re.escape, pattern.removesuffix("/").split("*")))
    return rf"(?:^|/|::){body}(?:$|/|::| ?\[)|\[{body}\]$"
