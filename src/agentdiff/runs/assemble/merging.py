"""One description of a thing, completed from another."""

from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from agentdiff_collector.normalize import Facts

S = TypeVar("S", bound=Struct)


def filled(primary: S, secondary: S) -> S:
    """`primary`, with whatever it does not report taken from `secondary`."""
    missing = {
        field: value
        for field in primary.__struct_fields__
        if ((own := getattr(primary, field)) is None or own is False or own == ())
        and (value := getattr(secondary, field)) is not None
    }
    return replace(primary, **missing)


def merged(primary: Facts, secondary: Facts) -> Facts:
    facts = filled(primary, secondary)
    if primary.usage and secondary.usage:
        facts.usage = filled(primary.usage, secondary.usage)
        # Where two layers disagree, the smaller count has left the cache out.
        if facts.usage.input is not None and secondary.usage.input is not None:
            facts.usage.input = max(facts.usage.input, secondary.usage.input)
    return facts
