"""Runs as every Python process of a repeat starts, from a copy on PYTHONPATH. It is never imported here.

An editable install points into the user's working tree, so both refs would run the same code. This points it
into the checkout instead. It runs on the agent's interpreter, so it keeps to the standard library of 3.8.
"""

from __future__ import annotations

import json
import os
import stat
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

_HERE = Path(__file__).parent
_PLACES = json.loads((_HERE / "places.json").read_text())
_OLDEST_PYTHON = (3, 10)
"""The oldest on which the lent OpenTelemetry runs."""


def _in_checkout(path: str) -> Path | None:
    """The checkout's counterpart of a path in the user's source tree."""
    real = Path(path).resolve()
    folders = set(map(str, (real, *real.parents)))
    not_source = (sys.prefix, sys.base_prefix, _PLACES["area"], *_PLACES["ignored"])
    inside = (folder for folder in not_source if folder.startswith(_PLACES["repository"] + "/"))
    if _PLACES["repository"] not in folders or folders.intersection(inside):
        return None
    return Path(_PLACES["checkout"], real.relative_to(_PLACES["repository"]))


class _Redirected:
    """An editable install's import hook, answering with the checkout's files or not at all."""

    def __init__(self, finder: Any) -> None:
        self._finder = finder

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec: ModuleSpec | None = self._finder.find_spec(name, path, target)
        moved = _in_checkout(spec.origin) if spec and spec.origin else None
        if moved is None:
            return spec
        return spec_from_file_location(name, moved) if moved.exists() else None


def _announce(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
    """In a log, an error that ended the process looks just like one that a harness caught and printed."""
    _excepthook(kind, error, traceback)
    # Only the repeat's own log is marked: the agent may be reading the errors of a script that it started.
    if not issubclass(kind, (AssertionError, KeyboardInterrupt)) and stat.S_ISREG(os.fstat(2).st_mode):
        print(f"agentdiff: uncaught {kind.__name__}", file=sys.stderr)


def _lend_opentelemetry() -> None:
    """Lend a copy only where it cannot mix with another release of the agent's own."""
    lent = next(
        (Path(each) for each in _PLACES["opentelemetry"] if Path(each, "opentelemetry").exists()), None
    )
    if lent is None:
        return
    spec = find_spec("opentelemetry")
    folders = [Path(each).parent for each in (spec and spec.submodule_search_locations) or ()]
    own = [info.name for folder in folders for info in folder.glob("opentelemetry_*.dist-info")]
    api = [name for name in own if name.startswith("opentelemetry_api-")]
    if spec is None or (api and (lent / api[0]).exists()):
        sys.path.append(str(lent))
    elif (
        own == api
        and len(folders) == len(api) == 1
        and str(folders[0]) in sys.path
        and sys.version_info[:2] >= _OLDEST_PYTHON
    ):
        # Libraries often bring the API alone, which records nothing. The lent copy takes its place in full.
        sys.path.insert(sys.path.index(str(folders[0])), str(lent))


def _run_shadowed_sitecustomize() -> None:
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if Path(entry) != _HERE])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


sys.path[:] = [str(_in_checkout(entry) or entry) for entry in sys.path]
sys.meta_path[:] = [_Redirected(hook) if "editable" in hook.__module__ else hook for hook in sys.meta_path]
_lend_opentelemetry()
sys.path.extend(_PLACES["lent"])
_run_shadowed_sitecustomize()
_excepthook, sys.excepthook = sys.excepthook, _announce
