"""What the columns of a CSV file, or the keys of a JSON object, say about a run."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from agentdiff.importers.outcomes.cells import OUTCOMES, is_blank, is_number, number, outcome, text
from agentdiff.importers.outcomes.rows import Row, merged

EXPECTED = "It needs a task, run_id or trace_id column, and a passed or score column."

Fields = Mapping[str, Any]

# Each in order of preference.
_TASK = (
    *("task", "task_id", "task_name", "test_case_name", "test", "test_name", "test_id", "test_case"),
    *("case", "case_name", "case_id", "eval", "eval_id", "nodeid", "name", "id"),
)
_RUN = ("run_key", "run_id", "trace_id", "session_id", "conversation_id")
_PROMPT = ("input", "prompt", "question", "query")
_PASSED = ("passed", "pass", "success", "ok", "correct", "is_correct", "pass_fail")
_PERHAPS_PASSED = ("outcome", "verdict", "result", "status")
_SCORER = ("scorer", "scorer_name", "metric", "metric_name", "evaluator")
_SUBJECT = (*_TASK, *_RUN, *_PROMPT)

_SCORE = re.compile(r"scores?_(.+)|(.+)_score|(score)")
# Numbers that are no measure of quality, and so must not be read as "higher is better".
_NOT_A_SCORE = re.compile(
    r"(?:^|_)(?:id|index|unnamed|row|no|number|n|num|count|seed|repeat|attempt|trial|epoch|run|time|timestamp"
    r"|date|at|duration|latency|elapsed|ms|s|seconds|tokens?|cost|usd|price|steps|calls|turns|errors?"
    r"|temperature|threshold|version|ref|commit|code)$"
    r"|^(?:n|num|unnamed|tokens?|cost|duration|latency|expected|actual)_"
    r"|^(?:|output|expected|actual|answer|response|reply|target|reference|notes?|comments?)$"
)


def is_header(cells: list[str]) -> bool:
    keys = {_key(cell) for cell in cells} - {""}
    return len(keys) > 1 and not keys.isdisjoint(_SUBJECT)


def rows_of(entries: Iterable[tuple[str, Any]]) -> list[Row]:
    """The entries that hold an outcome or a score."""
    table = [(place, dict(_flattened(place, entry))) for place, entry in entries]
    verdicts = _mostly(lambda cell: text(cell).lower() in OUTCOMES, table)
    outcome_keys = [*_PASSED, *(key for key in _PERHAPS_PASSED if key in verdicts)]
    numeric = _mostly(is_number, table) - {*_SUBJECT, *outcome_keys, *_SCORER}
    score_keys = {key for key in numeric if not _NOT_A_SCORE.search(key)}
    rows: list[Row] = []
    latest: dict[object, int] = {}
    for place, fields in table:
        try:
            row = _row(place, fields, outcome_keys, score_keys)
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None
        if row.passed is None and not row.scores:
            continue
        # With a line for each scorer, a run's lines continue until one of its scorers comes round again.
        subject = (row.names, row.run_id, row.prompt)
        index = latest.get(subject) if _first(fields, _SCORER) else None
        if index is not None and rows[index].scores.keys().isdisjoint(row.scores):
            rows[index] = merged([rows[index], row])
        else:
            latest[subject] = len(rows)
            rows.append(row)
    return rows


def _mostly(holds: Callable[[Any], bool], table: Sequence[tuple[str, Fields]]) -> set[str]:
    """The columns where it holds of at least half of the cells that are not blank."""
    balance: Counter[str] = Counter()
    for _, fields in table:
        balance.update({key: 1 if holds(cell) else -1 for key, cell in fields.items() if not is_blank(cell)})
    return {key for key, lead in balance.items() if lead >= 0}


def _row(place: str, fields: Fields, outcome_keys: list[str], score_keys: set[str]) -> Row:
    if fields.keys().isdisjoint(_SUBJECT):
        raise ValueError(f"nothing says which run this is about. {EXPECTED}")
    scorer, scores = _first(fields, _SCORER), {}
    for key, cell in fields.items():
        declared = _SCORE.fullmatch(key)
        if (declared or key in score_keys) and (score := number(key, cell)) is not None:
            name = declared[declared.lastindex or 0] if declared else key
            scores[scorer if scorer and name in ("score", "value") else name] = score
    return Row(
        place=place,
        names=tuple(filter(None, (text(fields.get(key)) for key in _TASK))),
        run_id=_first(fields, _RUN),
        prompt=_first(fields, _PROMPT),
        passed=next((outcome(key, fields[key]) for key in outcome_keys if key in fields), None),
        scores=scores,
    )


def _flattened(place: str, entry: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(entry, dict):
        raise ValueError(f"{place}: expected an object, not {entry!r:.40}")
    for name, value in entry.items():
        if not isinstance(value, dict | list):
            yield _key(name), value
        elif _key(name) in ("scores", "score") and isinstance(value, dict):
            for scorer, score in value.items():
                inner = score.get("value", score.get("score")) if isinstance(score, dict) else score
                yield f"score_{_key(scorer)}", inner


def _first(fields: Fields, keys: Iterable[str]) -> str | None:
    return next(filter(None, (text(fields.get(key)) for key in keys)), None)


@lru_cache(maxsize=1024)
def _key(name: str) -> str:
    """`Run ID`, `runId` and `agentdiff.run_id` are all `run_id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.strip().removeprefix("agentdiff."))
    return re.sub(r"[\W_]+", "_", spaced.lower()).strip("_")
