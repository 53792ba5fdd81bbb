"""Assertions on the comparison of two runs, for any test runner, and the pytest plugin.

The assertions are imported when first used, because every pytest run loads the plugin from this package.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agentdiff.testing.assertions import assert_no_regressions

__all__ = ["assert_no_regressions"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from agentdiff.testing import assertions

    return getattr(assertions, name)
