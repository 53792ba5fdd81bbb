"""Reads promptfoo's config, which holds both the agent (prompts, providers) and the tests that measure it."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from agentdiff.model.errors import AgentdiffError
from agentdiff.project.config.document import read_document

_TEST_KEYS = ("tests", "defaultTest", "scenarios", "assertionTemplates")
_USUAL_NAMES = ("promptfooconfig.yaml", "promptfooconfig.yml", "promptfooconfig.json")


def config_paths(command: Sequence[str]) -> Sequence[str]:
    """Relative to the app directory."""
    words = [part for word in command for part in word.split("=", 1)]
    return [path for flag, path in pairwise(words) if flag in ("-c", "--config")] or _USUAL_NAMES


def read_configs(app_dir: Path, command: Sequence[str]) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each config that is YAML or JSON, with its folder. promptfoo itself reports what is wrong with one."""
    for path in map(Path, config_paths(command)):
        try:
            content = read_document(app_dir / path).content
        except AgentdiffError:
            continue
        if isinstance(content, dict):
            yield path.parent, content


def files_of_tests(config: dict[str, Any]) -> set[str]:
    """The files that the tests name: their rows, scripted assertions and graders."""
    rows = {path for path in _as_list(config.get("tests")) if isinstance(path, str) and "://" not in path}
    return (rows | set(_files([config.get(key) for key in _TEST_KEYS]))) - files_of_agent(config)


def files_of_agent(config: dict[str, Any]) -> set[str]:
    """The files that the prompts and providers name. A prompt's file may be named without `file://`."""
    bare = {path for path in _as_list(config.get("prompts")) if re.fullmatch(r"[\w./*-]+\.\w+", str(path))}
    return bare | set(_files([value for key, value in config.items() if key not in _TEST_KEYS]))


def descriptions(config: dict[str, Any]) -> list[str] | None:
    """The names of the tests, if the config itself lists and describes them all."""
    tests = _as_list(config.get("tests"))
    found = [test.get("description") if isinstance(test, dict) else None for test in tests]
    return list(map(str, found)) if found and all(found) and "scenarios" not in config else None


def with_tests_of(own: str, other: str) -> dict[str, Any] | None:
    """The config `own` with the tests of `other`. None if they are the same, or if either cannot be read."""
    try:
        mine, theirs = yaml.safe_load(own), yaml.safe_load(other)
    except yaml.YAMLError:
        return None
    if not isinstance(mine, dict) or not isinstance(theirs, dict):
        return None
    merged = {key: value for key, value in mine.items() if key not in _TEST_KEYS}
    merged |= {key: theirs[key] for key in _TEST_KEYS if key in theirs}
    return None if merged == mine else merged


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _files(value: Any) -> Iterator[str]:
    if isinstance(value, str) and (found := re.match(r"file://([^:#]+)", value)):
        yield found[1]
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _files(item)
