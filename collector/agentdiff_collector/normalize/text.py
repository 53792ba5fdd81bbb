"""Clips long texts in a way that still lets two of them be compared."""

from functools import lru_cache
from hashlib import blake2b

from agentdiff_collector.masks import masked

LIMIT = 2000


def digest(data: bytes) -> str:
    return blake2b(data, digest_size=8).hexdigest()


def clip(text: str) -> str:
    """Cut a long text to its beginning, followed by a digest of the whole."""
    return text if len(text) <= LIMIT else _ending_in_digest(text, LIMIT)


def clip_prompt(text: str, limit: int = LIMIT) -> str:
    """Like `clip`, but a long text is masked too, so that a date or an id does not change its digest."""
    return text if len(text) <= limit else _clip_prompt(text, limit)


# Every request of a run repeats its prompts.
@lru_cache(maxsize=16)
def _clip_prompt(text: str, limit: int) -> str:
    # Masked before it is cut, so that the cut falls on the same word however long a date is.
    whole = masked(text)
    return whole if len(whole) <= limit else _ending_in_digest(whole, limit)


def _ending_in_digest(text: str, limit: int) -> str:
    return f"{text[: limit - 20]}… #{digest(text.encode(errors='replace'))}"
