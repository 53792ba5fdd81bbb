"""Finds the function that `module:function` names, and calls it whether it is sync or async."""

import asyncio
import inspect
import sys
import traceback
from collections.abc import AsyncIterator, Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from agentdiff.model.errors import AgentdiffError


def load(target: str) -> Callable[..., Any]:
    place, _, name = target.rpartition(":")
    module_name = place
    if place.endswith(".py") or "/" in place:
        sys.path.insert(0, str(Path(place).resolve().parent))
        module_name = Path(place).stem
    try:
        module = import_module(module_name)
    except (Exception, SystemExit) as error:
        if not (isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}.")):
            traceback.print_exc()
        raise AgentdiffError(f"cannot import '{place}' with {sys.executable}: {describe(error)}") from None
    function: Any = module
    for part in name.split("."):
        function = getattr(function, part, None)
    if not callable(function):
        raise AgentdiffError(f"'{place}' has no function '{name}'")
    return function  # type: ignore[no-any-return]


def call(function: Callable[..., Any], argument: Any, **offered: Any) -> Any:
    """The function's whole result. Of the `offered` keywords it gets those that it names."""
    named = list(inspect.signature(function).parameters)[1:]
    result = function(argument, **{name: value for name, value in offered.items() if name in named})
    if inspect.isawaitable(result):
        result = _loop().run_until_complete(result)
    if isinstance(result, AsyncIterator):
        return _joined(_loop().run_until_complete(_drain(result)))
    return _joined(list(result)) if inspect.isgenerator(result) else result


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One loop serves all calls, since a client made at import stays bound to the first loop that used it."""
    return asyncio.new_event_loop()


async def _drain(stream: AsyncIterator[Any]) -> list[Any]:
    return [item async for item in stream]


def _joined(items: list[Any]) -> Any:
    return "".join(items) if all(isinstance(item, str) for item in items) else items
