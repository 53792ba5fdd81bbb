"""Finds out how far a finding went, so that `agentdiff accept` waives that much and no more.

Each report that a command prints leaves the extents of its findings in the user's cache directory. They are
not kept in the store, because a comparison of files has none, and `accept` is not told which store was used.
"""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from agentdiff.diff import Report
from agentdiff.diff.findings.accepted import extent_of
from agentdiff.diff.privacy import is_task_label
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.files import read_text
from agentdiff.model.settings import Extent
from agentdiff.project.config import current_project


def remember_findings(report: Report) -> None:
    # A comparison must not fail for want of a home directory.
    with suppress(OSError, RuntimeError):
        for finding in report.findings:
            path = _path_of(finding.id)
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.write_bytes(msgspec.json.encode(extent_of(finding, report)))


def last_seen(finding_id: str) -> Extent | None:
    """The finding's extent in the latest report of this project that had it."""
    try:
        return msgspec.json.decode(_path_of(finding_id).read_bytes(), type=Extent)
    except (OSError, RuntimeError, msgspec.DecodeError):
        return None


def extents_in(path: Path) -> dict[str, Extent]:
    """By id, the extents in a JSON report. It may come from CI, and so lack values and private task names."""
    try:
        report = msgspec.convert(json.loads(read_text(path)), Report)
    except ValueError as error:
        raise AgentdiffError(f"{path} is not a JSON report of agentdiff: {error}") from None
    extents = {}
    for finding in report.findings:
        # A report with values does not say which task names are private, so all are taken to be.
        extent = extent_of(
            finding,
            msgspec.structs.replace(report, private_tasks=finding.tasks if report.values_shown else ()),
        )
        extents[finding.id] = (
            replace(extent, tasks=None) if any(map(is_task_label, finding.tasks)) else extent
        )
    return extents


def _path_of(finding_id: str) -> Path:
    named = os.environ.get("AGENTDIFF_CACHE_DIR")
    cache = Path(named or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "agentdiff"))
    project = hashlib.sha256(bytes(current_project().accepted_path.resolve())).hexdigest()[:16]
    return cache / "findings" / project / f"{finding_id}.json"
