"""SWE-bench's reports, which are the outcomes of the coding agents' trajectories.

https://github.com/SWE-bench/SWE-bench/tree/main/swebench/harness
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from os.path import commonpath
from pathlib import Path

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object
from agentdiff.importers.traces.spans import hex_id, storable
from agentdiff.importers.traces.transcript import RunSummary, Transcript
from agentdiff_collector.normalize.outcomes import RESULT_EVENT
from agentdiff_collector.normalize.values import label, listed, mapping
from agentdiff_collector.records import Log, Origin, Record

_NAME = "swe-bench"
_SUFFIXES = (".json", ".traj", ".report")


@dataclass
class _Report:
    path: Path
    instance: str | None
    """None stands for every instance that a list of the resolved ones leaves out."""
    resolved: bool
    failed_tests: tuple[str, ...] = ()
    is_used: bool = False


def instance_of(source: Source) -> str:
    """The instance that a file is named after, or else its folder."""
    name = source.name
    for suffix in _SUFFIXES:
        name = name.removesuffix(suffix)
    return source.path.absolute().parent.name if name == "report" else name


def coding_run(source: Source, transcript: Transcript, result: RunSummary, identity: object) -> list[Record]:
    """The spans of a trajectory, with the outcome from the report on its instance that lies nearest to it."""
    instance, reports = label(result.task), _reports(source)
    if found := reports.get(instance) or reports.get(None):
        here = source.path.absolute()

        def nearness(report: _Report) -> int:
            return len(Path(commonpath([here, report.path.absolute()])).parts)

        nearest = [report for report in found if nearness(report) == max(map(nearness, found))]
        for report in nearest:
            report.is_used = True
        if len({report.resolved for report in nearest}) > 1:
            source.drop("outcomes on which equally near reports disagree")
        else:
            failed = max((report.failed_tests for report in nearest), key=len)
            result = replace(result, passed=nearest[0].resolved, failed_checks=failed)
    # A report that is ingested later finds the run by its id, and the repeat keeps two attempts apart.
    repeat = hex_id(identity, 4)
    return transcript.records(replace(result, run_id=instance, repeat=repeat), identity)


def _reports(source: Source) -> dict[str | None, list[_Report]]:
    if _NAME not in source.batch.shared:
        reports = source.batch.shared[_NAME] = {}
        for part in source.batch.parts.get(_NAME, ()):
            for report in (report for content in part.objects() for report in _reports_in(part, content)):
                reports.setdefault(report.instance, []).append(report)
    found: dict[str | None, list[_Report]] = source.batch.shared[_NAME]
    return found


def _reports_in(source: Source, content: Object) -> Iterator[_Report]:
    if "resolved_ids" in content:
        # An instance in `error_ids` could not be evaluated, so it has no outcome.
        for key in ("resolved_ids", "unresolved_ids", "empty_patch_ids"):
            yield from (
                _Report(source.path, str(each), key == "resolved_ids") for each in listed(content.get(key))
            )
    elif isinstance(content.get("resolved"), list):
        yield from (_Report(source.path, str(each), True) for each in content["resolved"])
        yield _Report(source.path, None, False)
    else:
        for instance, report in (
            {instance_of(source): content} if "resolved" in content else content
        ).items():
            groups = mapping(mapping(report).get("tests_status"))
            failed = [
                listed(mapping(groups.get(key)).get("failure")) for key in ("FAIL_TO_PASS", "PASS_TO_PASS")
            ]
            if isinstance(resolved := mapping(report).get("resolved"), bool):
                yield _Report(source.path, instance, resolved, tuple(map(str, failed[0] + failed[1])))


def _read(source: Source) -> Iterator[list[Record]]:
    """The outcomes that no trajectory took, as results for the runs that the store may hold."""
    origin = Origin(scope_name=f"agentdiff.import.{_NAME}")
    for instance, reports in _reports(source).items():
        for report in reports:
            if instance and report.path == source.path and not any(each.is_used for each in reports):
                attributes = {
                    "agentdiff.run_id": instance,
                    "agentdiff.passed": report.resolved,
                    "agentdiff.failed_checks": list(report.failed_tests) or None,
                }
                yield [
                    Log(
                        origin=origin,
                        event_name=RESULT_EVENT,
                        time_ns=source.saved_ns,
                        attributes=storable(attributes),
                    )
                ]


def _recognises(opening: Object) -> bool:
    one = mapping(next(iter(opening.values()), None))
    is_summary = {"resolved_ids", "resolved_instances"} & opening.keys() or {
        "resolved",
        "no_generation",
    } <= opening.keys()
    return bool(is_summary) or any(
        "resolved" in each and ("patch_exists" in each or "tests_status" in each) for each in (opening, one)
    )


FORMAT = Format(
    name=_NAME,
    title="SWE-bench reports",
    recognises=_recognises,
    records=_read,
    unit="outcome",
    part_of=lambda *_: _NAME,
)
