"""The names that providers and frameworks give to the counts in a usage object.

A name is looked up as its path in lower case with only its letters and digits, so `promptTokenCount` and
`prompt_token_count` are one name, and so are a nested object and its flattened keys.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from agentdiff_collector.records import Attributes

PARTS_APART = "agentdiff.parts_apart"
"""A dialect adds this key to a usage object to list "cache" or "reasoning" as left out of the main counts."""

_INPUT_DETAILS = (
    "prompt_tokens_details",
    "input_tokens_details",
    "input_token_details",
    "prompt_details",
    "prompt_token_details",
)
_OUTPUT_DETAILS = (
    "completion_tokens_details",
    "output_tokens_details",
    "output_token_details",
    "completion_details",
    "completion_token_details",
    "candidates_tokens_details",
)


def _of_input(*names: str) -> list[str]:
    return [holder + name for holder in (*_INPUT_DETAILS, "input", "details") for name in names]


def _of_output(*names: str) -> list[str]:
    return [holder + name for holder in (*_OUTPUT_DETAILS, "output") for name in names]


def _of_media(side: str, media: str) -> list[str]:
    inside = (_of_input if side == "input" else _of_output)(media, f"{media}_tokens")
    return [*inside, f"{media}.{side}_tokens", f"details.{side}_{media}_tokens"]


def _cached(media: str) -> list[str]:
    names = [
        f"cache_{media}_read_tokens",
        f"{media}.cache_read.input_tokens",
        f"cache_tokens_details.{media}",
    ]
    return [*names, *_of_input(f"cache_{media}_read_tokens", f"cached_tokens_details.{media}_tokens")]


_ANTHROPIC_READ = ["cache_read_input_tokens"]
_ANTHROPIC_WRITE = ["cache_creation_input_tokens", "cache_write_input_tokens"]
_SPELLINGS = {
    "input": ["input", "input_tokens", "prompt_tokens", "prompt_token_count", "prompt_eval_count"],
    "output": ["output", "output_tokens", "completion_tokens", "candidates_token_count", "eval_count"],
    "total": ["total", "total_tokens", "total_token_count"],
    "cache_read": [
        *_ANTHROPIC_READ,
        *_of_input(
            "cache_read_input_tokens",
            "cached_content_tokens",
            "cached_tokens",
            "cache_read",
            "cache_read_tokens",
            "priority_cache_read",
            "flex_cache_read",
        ),
        *("cached_tokens", "cached_input_tokens", "cached_prompt_tokens", "num_cached_tokens"),
        *(
            "cache_read_tokens",
            "input_tokens_cache_read",
            "prompt_cache_hit_tokens",
            "cached_content_token_count",
        ),
    ],
    "cache_write": [
        *_ANTHROPIC_WRITE,
        *_of_input(
            "cache_creation",
            "cache_creation_tokens",
            "cache_creation_input_tokens",
            "cache_write",
            "cache_write_tokens",
        ),
        *("cache_write_tokens", "cache_creation_tokens", "input_tokens_cache_write"),
    ],
    "reasoning": [
        *_of_output(
            "reasoning", "reasoning_tokens", "thinking_tokens", "priority_reasoning", "flex_reasoning"
        ),
        *("reasoning_tokens", "reasoning_output_tokens", "thoughts_token_count", "details.thoughts_tokens"),
    ],
    "tool_use": ["tool_use_prompt_token_count"],
    "cost": ["cost", "cost.total_cost", "total_cost", "cost_usd", "calculated_total_cost"],
    **{
        meaning: [
            *_of_input(
                f"ephemeral_{life}_input_tokens", f"cache_creation_{life}", f"cache_write_{life}_tokens"
            ),
            *_of_input(f"cache_creation_token_details.ephemeral_{life}_input_tokens"),
            *(f"cache_creation.ephemeral_{life}_input_tokens", f"cache_write_{life}_tokens"),
        ]
        for meaning, life in (("cache_write_5m", "5m"), ("cache_write_1h_tokens", "1h"))
    },
    # The rest are named as `genai-prices` names them.
    **{
        f"{side}_{media}_tokens": _of_media(side, media)
        for side in ("input", "output")
        for media in ("audio", "image", "video")
    },
    **{f"cache_{media}_read_tokens": _cached(media) for media in ("audio", "image", "video")},
    "output_citation_tokens": ["citation_tokens", "output_citation_tokens"],
    "web_searches": [
        "server_tool_use.web_search_requests",
        "web_searches",
        *_of_input("web_search_requests"),
    ],
}


@lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


_MEANINGS = {_plain(name): meaning for meaning, names in _SPELLINGS.items() for name in names}
_ANTHROPIC_CACHE = frozenset(map(_plain, _ANTHROPIC_READ + _ANTHROPIC_WRITE))


def counts_in(usage: Attributes) -> tuple[dict[str, Any], frozenset[str]]:
    """The values by their meaning, and the parts that this spelling leaves out of input and output."""
    named = {name: value for name, value in _flattened(usage, "", 3) if name in _MEANINGS}
    counts: dict[str, Any] = {}
    for name, value in named.items():
        if not counts.get(_MEANINGS[name]):
            counts[_MEANINGS[name]] = value
    # A router such as LiteLLM repeats Anthropic's names beside OpenAI's, with the cache inside the input.
    cache = "prompttokens" not in named and not _ANTHROPIC_CACHE.isdisjoint(named)
    apart = {"cache": cache, "reasoning": "thoughtstokencount" in named}
    return counts, frozenset(part for part, is_apart in apart.items() if is_apart)


def _flattened(value: Attributes, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, item in value.items():
        name = path + _plain(str(key))
        if type(item) is dict and depth:
            yield from _flattened(item, name, depth - 1)
        elif type(item) is list:
            # Gemini lists its counts by modality.
            for part in item:
                if type(part) is dict and "modality" in part:
                    modality = _plain(str(part["modality"]).rpartition(".")[2])
                    yield name + modality, part.get("token_count", part.get("tokenCount"))
        elif item is not None:
            yield name, item
