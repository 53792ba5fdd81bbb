"""Calls a suite's Python scorers."""

import hashlib
import inspect
import math
from collections.abc import Callable, Iterator
from typing import Any

from agentdiff.capture.worker.callables import call, describe, load
from agentdiff.capture.worker.jobs import Score, ScoringJob


def scores(job: ScoringJob) -> Iterator[Score]:
    for target, observed in job.requests:
        scorer = load(target)
        try:
            yield Score(value=_checked(call(scorer, observed)), version=_version(scorer))
        except AssertionError:
            yield Score(value=False, version=_version(scorer))
        except Exception as error:
            yield Score(value=None, version=_version(scorer), error=describe(error))


def _checked(value: Any) -> bool | float:
    # numpy's booleans are no instances of bool.
    if type(value).__name__ in ("bool", "bool_"):
        return bool(value)
    if not hasattr(value, "__float__") or not math.isfinite(value):
        raise TypeError(f"a scorer returns True, False or a number, not {value!r}")
    return float(value)


def _version(scorer: Callable[..., Any]) -> str | None:
    """A digest of the function alone: its module may hold the agent too, whose changes are no confound."""
    try:
        return hashlib.sha256(inspect.getsource(scorer).encode()).hexdigest()[:12]
    except (OSError, TypeError):
        return None
