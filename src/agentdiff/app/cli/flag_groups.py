"""Gives a command a whole group of flags, which it receives as one value. Typer has no such thing."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any


def with_group(
    command: Callable[..., None],
    name: str,
    flags: Sequence[inspect.Parameter],
    make: Callable[[dict[str, Any], Mapping[str, Any]], object],
) -> Callable[..., None]:
    """`command` with `flags` in place of its parameter `name`. `make` gets their values, then the rest."""
    own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for given in own
        for parameter in (flags if given.name == name else [given])
    ]

    @functools.wraps(command)
    def with_flags(**values: Any) -> None:
        group = make({flag.name: values.pop(flag.name) for flag in flags}, values)
        command(**values, **{name: group})

    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags
