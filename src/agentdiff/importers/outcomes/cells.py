"""One value of a results file, as people and spreadsheets spell it."""

import math
import re
import unicodedata
from typing import Any

_PASSES = ("true", "1", "1.0", "pass", "passed", "success", "succeeded", "ok", "yes", "y", "correct", *"✓✔✅")
_FAILS = ("false", "0", "0.0", "fail", "failed", "failure", "error", "errored", "timeout", "no", "n")
_BLANKS = ("", "none", "null", "nan", "na", "n/a", "#n/a", *"-–—")
OUTCOMES: dict[str, bool | None] = {
    **dict.fromkeys(_PASSES, True),
    **dict.fromkeys((*_FAILS, "incorrect", *"✗✘❌"), False),
    **dict.fromkeys((*_BLANKS, "skip", "skipped", "pending", "xfailed")),
}


def text(cell: Any) -> str:
    return "" if cell is None else unicodedata.normalize("NFC", str(cell)).strip()


def is_blank(cell: Any) -> bool:
    return text(cell).lower() in _BLANKS


def is_number(cell: Any) -> bool:
    return _float(cell) is not None


def outcome(column: str, cell: Any) -> bool | None:
    if (word := text(cell).lower()) not in OUTCOMES:
        raise ValueError(f"{column} is {cell!r:.40}. Write true or false, or leave it empty.")
    return OUTCOMES[word]


def number(column: str, cell: Any) -> float | None:
    """A score. True and false are 1 and 0."""
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text(cell)):
        raise ValueError(f"{column} is {cell!r}, whose comma could mark decimals or thousands. Use a point.")
    if (value := _float(cell)) is not None:
        return value
    if (word := text(cell).lower()) not in OUTCOMES:
        raise ValueError(f"{column} is {cell!r:.40}, which is not a number")
    return None if (truth := OUTCOMES[word]) is None else float(truth)


def _float(cell: Any) -> float | None:
    spelt = unicodedata.normalize("NFKC", text(cell)).replace("−", "-").replace(",", ".")
    try:
        value = float(spelt.removesuffix("%"))
    except ValueError:
        return None
    return (value / 100 if spelt.endswith("%") else value) if math.isfinite(value) else None
