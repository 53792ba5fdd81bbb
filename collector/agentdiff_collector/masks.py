"""The ids and dates in a text that are new on every run, and masks for them.

Task names and stored fingerprints are made from `masked`, so a change to what it matches would make new
runs differ from stored ones.
"""

import re

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?,? )?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_TIME = (
    r"(?:(?:T|,? |,? at )\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?(?:Z| ?UTC| ?GMT|[+-]\d\d:?\d\d)?)?"
)
_DATE = (
    rf"{_WEEKDAY}(?P<day>\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?[/.]\d\d?[/.]\d{{4}}"
    rf"|{_MONTH} {_DAY},? \d{{4}}|{_DAY} {_MONTH},? \d{{4}})(?P<time>{_TIME})(?!\d)"
)

DATE = re.compile(rf"(?<!\d){_DATE}")
"""A date, even inside a name such as `log_2026-03-04`. It has the groups `day` and `time`."""

_DATE_OR_CLOCK = re.compile(rf"\b{_DATE}|\b\d\d:\d\d:\d\d(?:\.\d+)?\b")
# A UUID, a long number, a hex digest or a long mix of letters and digits. A short name such as "order A-100"
# is not masked, since it is what tells one task from another.
_ID = re.compile(
    r"(?<![0-9A-Za-z])(?:[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
    r"|\d{10,}(?:\.\d+)?"
    r"|(?=[0-9]{0,63}[a-f])(?=[a-f]{0,63}[0-9])[0-9a-f]{8,}"
    r"|(?=[A-Za-z]{0,63}[0-9][A-Za-z]{0,63}[0-9])(?=[0-9]{0,63}[A-Za-z])[0-9A-Za-z]{16,})(?![0-9A-Za-z])"
)
_PREFIXED_ID = re.compile(rf"(?:[A-Za-z]+[-_])*(?P<id>{_ID.pattern})")
_CLOCK_READING = re.compile(r"(?:\d{4}-\d\d-\d\dT)?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:?\d\d)?")
_DIGIT = re.compile(r"\d")


def masked(text: str) -> str:
    """Put `<date>` in place of each date and clock reading, and `<id>` in place of each generated id."""
    return without_ids(_DATE_OR_CLOCK.sub("<date>", text)) if _DIGIT.search(text) else text


def without_ids(text: str) -> str:
    """Put `<id>` in place of each generated id."""
    # No id is short, has a space or has only letters, and passing over such words takes a fifth of the time.
    words = text.split(" ")
    return " ".join([word if len(word) < 8 or word.isalpha() else _ID.sub("<id>", word) for word in words])


def is_epoch(number: float) -> bool:
    """Whether a number could be a Unix time of these decades, in seconds or any finer unit."""
    return any(1.5e9 * unit <= number < 2.2e9 * unit for unit in (1, 1e3, 1e6, 1e9))


def is_generated(word: str) -> bool:
    """Whether a whole word is a generated id, such as `req_3f2a9c1e`, or a clock reading.

    This serves comparisons of single values, where nothing shows whether a value is new on every run. So a
    long number counts only if it could be a time: any other may be a phone or account number.
    """
    if not 8 <= len(word) < 80:
        return False
    if found := _PREFIXED_ID.fullmatch(word):
        return not found["id"].replace(".", "").isdecimal() or is_epoch(float(found["id"]))
    return _CLOCK_READING.fullmatch(word) is not None
