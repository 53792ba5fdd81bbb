"""What the columns of a CSV file, or the keys of a JSON object, say about a run."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from agentdiff.outcomes.rows import Row

EXPECTED = "It needs a task, run_id or trace_id column, and a passed or score column."

# Each in order of preference.
_TASK = (
    "task",
    "task_id",
    "task_name",
    "test_case_name",
    "test",
    "test_name",
    "test_id",
    "test_case",
    "case",
)
_TASK += ("case_name", "case_id", "eval", "eval_id", "nodeid", "name", "id")
_RUN = ("run_key", "run_id", "trace_id", "session_id", "conversation_id")
_PROMPT = ("input", "prompt", "question", "query")
_PASSED = (
    "passed",
    "pass",
    "success",
    "ok",
    "correct",
    "is_correct",
    "pass_fail",
    "outcome",
    "verdict",
    "status",
)
_PASSED += ("result",)
_SCORER = ("scorer", "metric", "evaluator")
_SCORE = re.compile(r"(?:scores?|metrics?)_(.+)|(.+)_score|(score)")
# Numbers that are no measure of quality, and so must not be read as "higher is better".
_NOT_A_SCORE = re.compile(
    r"(?:^|_)(?:id|index|unnamed|row|no|number|n|num|count|seed|repeat|attempt|trial|epoch|run|time|timestamp|date|at"
    r"|duration|latency|elapsed|ms|s|seconds|tokens?|cost|usd|price|steps|calls|turns|errors?|temperature|threshold"
    r"|version|ref|commit|input|output|expected|actual|answer|response|target|reference|notes?|comments?)(?:_|$)|^$"
)
_WORDS = {
    True: (
        "true",
        "1",
        "1.0",
        "pass",
        "passed",
        "success",
        "succeeded",
        "ok",
        "yes",
        "y",
        "correct",
        "✓",
        "✔",
        "✅",
    ),
    False: (
        "false",
        "0",
        "0.0",
        "fail",
        "failed",
        "failure",
        "error",
        "errored",
        "timeout",
        "no",
        "n",
        "incorrect",
    ),
    None: (
        "",
        "none",
        "null",
        "nan",
        "na",
        "n/a",
        "#n/a",
        "-",
        "–",
        "—",
        "skip",
        "skipped",
        "pending",
        "xfailed",
    ),
}
_OUTCOMES = {word: outcome for outcome, words in _WORDS.items() for word in words} | dict.fromkeys(
    "✗✘❌", False
)


def is_header(cells: list[str]) -> bool:
    keys = {_key(cell) for cell in cells} - {""}
    return len(keys) > 1 and not keys.isdisjoint((*_TASK, *_RUN, *_PROMPT))


def rows_of(entries: Iterable[tuple[str, Any]]) -> list[Row]:
    """The entries that hold an outcome or a score."""
    rows: list[Row] = []
    open_rows: dict[object, int] = {}
    for place, entry in entries:
        if not isinstance(entry, dict):
            raise ValueError(f"{place}: expected an object, not {entry!r:.40}")
        fields = dict(_flattened(entry))
        row = _row(place, fields)
        if row.passed is None and not row.scores:
            continue
        # With a line for each scorer, a run's lines continue until one of its scorers comes round again.
        subject = (row.names, row.run_id, row.prompt)
        index = open_rows.get(subject) if _first(fields, _SCORER) else None
        if index is not None and rows[index].scores.keys().isdisjoint(row.scores):
            rows[index] = merged([rows[index], row])
        else:
            open_rows[subject] = len(rows)
            rows.append(row)
    return rows


def merged(rows: list[Row]) -> Row:
    """Several verdicts on one run: it passes if all say so, and a scorer that spoke twice gets its mean."""
    outcomes = [row.passed for row in rows if row.passed is not None]
    names = dict.fromkeys(name for row in rows for name in row.scores)
    values = {name: [row.scores[name] for row in rows if name in row.scores] for name in names}
    scores = {name: sum(each) / len(each) for name, each in values.items()}
    return replace(rows[0], passed=all(outcomes) if outcomes else None, scores=scores)


def _row(place: str, fields: Mapping[str, Any]) -> Row:
    names = tuple(text for key in _TASK if (text := _text(fields.get(key))))
    run_id, prompt = _first(fields, _RUN), _first(fields, _PROMPT)
    if not (names or run_id or prompt) and fields.keys().isdisjoint((*_TASK, *_RUN, *_PROMPT)):
        raise ValueError(f"{place} does not say which run it is about. {EXPECTED}")
    scores = dict(_scores(place, fields))
    if scorer := _first(fields, _SCORER):
        scores = {scorer if name in ("score", "value") else name: value for name, value in scores.items()}
    return Row(
        place=place, names=names, run_id=run_id, prompt=prompt, passed=_passed(place, fields), scores=scores
    )


def _passed(place: str, fields: Mapping[str, Any]) -> bool | None:
    if (key := next((key for key in _PASSED if key in fields), None)) is None:
        return None
    if (word := _text(fields[key]).lower()) not in _OUTCOMES:
        raise ValueError(f"{place}: {key} is {fields[key]!r:.40}. Write true or false, or leave it empty.")
    return _OUTCOMES[word]


def _scores(place: str, fields: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    for key, value in fields.items():
        declared = _SCORE.fullmatch(key)
        if not declared and (
            key in (*_TASK, *_RUN, *_PROMPT, *_PASSED, *_SCORER) or _NOT_A_SCORE.search(key)
        ):
            continue
        text = _text(value).lower()
        if (number := _number(place, key, text)) is not None:
            yield declared[declared.lastindex or 0] if declared else key, number
        elif declared and text not in _OUTCOMES:
            raise ValueError(f"{place}: {key} is {value!r:.40}, which is not a number")
        elif declared and (outcome := _OUTCOMES[text]) is not None:
            yield declared[declared.lastindex or 0], float(outcome)


def _number(place: str, key: str, text: str) -> float | None:
    digits = text.removesuffix("%").strip().replace("−", "-")
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", digits):
        raise ValueError(
            f"{place}: {key} is {text!r}, whose comma could mark decimals or thousands. Use a point."
        )
    try:
        number = float(digits.replace(",", "."))
    except ValueError:
        return None
    return (number / 100 if text.endswith("%") else number) if math.isfinite(number) else None


def _flattened(entry: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in entry.items():
        if not isinstance(value, dict | list):
            yield _key(name), value
        elif _key(name) in ("scores", "score") and isinstance(value, dict):
            for scorer, score in value.items():
                yield (
                    f"score_{scorer}",
                    score.get("value", score.get("score")) if isinstance(score, dict) else score,
                )


def _first(fields: Mapping[str, Any], keys: Iterable[str]) -> str | None:
    return next(filter(None, (_text(fields.get(key)) for key in keys)), None)


def _text(value: Any) -> str:
    return "" if value is None else unicodedata.normalize("NFC", str(value)).strip()


@lru_cache(maxsize=1024)
def _key(name: str) -> str:
    """`Run ID`, `runId` and `agentdiff.run_id` are all `run_id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.strip().removeprefix("agentdiff."))
    return re.sub(r"[\W_]+", "_", spaced.lower()).strip("_")
