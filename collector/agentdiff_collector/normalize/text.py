"""Keeping texts short, and comparable from one run to the next."""

import re
from functools import lru_cache
from hashlib import blake2b

LIMIT = 2000

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?,? )?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_TIME = (
    r"(?:(?:T|,? |,? at )\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?(?:Z| ?UTC| ?GMT|[+-]\d\d:?\d\d)?)?"
)
_DATE = re.compile(
    rf"\b{_WEEKDAY}(?:\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?[/.]\d\d?[/.]\d{{4}}"
    rf"|{_MONTH} {_DAY},? \d{{4}}|{_DAY} {_MONTH},? \d{{4}}){_TIME}(?!\d)"
    r"|\b\d\d:\d\d:\d\d(?:\.\d+)?\b"
)
# Only what a machine made up. A short name such as "order A-100" is what tells one task from another.
_ID = re.compile(
    r"(?<![0-9A-Za-z])(?:[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
    r"|\d{10,}(?:\.\d+)?"
    r"|(?=[0-9]{0,63}[a-f])(?=[a-f]{0,63}[0-9])[0-9a-f]{8,}"
    r"|(?=[A-Za-z]{0,63}[0-9][A-Za-z]{0,63}[0-9])(?=[0-9]{0,63}[A-Za-z])[0-9A-Za-z]{16,})(?![0-9A-Za-z])"
)
_DIGIT = re.compile(r"\d")


def digest(data: bytes) -> str:
    return blake2b(data, digest_size=8).hexdigest()


def clip(text: str) -> str:
    """`text`, or if it is long its beginning and a digest of the whole."""
    return text if len(text) <= LIMIT else _ending_in_digest(text, LIMIT)


def clip_prompt(text: str, limit: int = LIMIT) -> str:
    """Like `clip`, but a long text is masked too, so that a date or an id does not change its digest."""
    return text if len(text) <= limit else _clip_prompt(text, limit)


def masked(text: str) -> str:
    """`text` with `<date>` and `<id>` in place of what is new on every run."""
    if not _DIGIT.search(text):
        return text
    return _ID.sub("<id>", _DATE.sub("<date>", text))


# Every request of a run repeats its prompts.
@lru_cache(maxsize=16)
def _clip_prompt(text: str, limit: int) -> str:
    # Masked before it is cut, so that the cut falls on the same word however long a date is.
    whole = masked(text)
    return whole if len(whole) <= limit else _ending_in_digest(whole, limit)


def _ending_in_digest(text: str, limit: int) -> str:
    return f"{text[: limit - 20]}… #{digest(text.encode(errors='replace'))}"
