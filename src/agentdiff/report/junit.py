"""JUnit XML: a case for each gate and for each task. A case fails only if a gate did."""

from collections import defaultdict
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from agentdiff.diff import Finding
from agentdiff.model import numbers
from agentdiff.model.errors import ExitStatus
from agentdiff.model.text import one_line
from agentdiff.report import wording
from agentdiff.report.view import View

# XML has no way to write these, even escaped.
_NOT_CHARACTERS = dict.fromkeys((0xFFFE, 0xFFFF), 0xFFFD)
_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(view: View) -> str:
    root = Element("testsuites", name="agentdiff")
    root.extend([_gates(view), _tasks(view)])
    for element in (root, *root):
        element.attrib |= {total: str(len(element.findall(f".//{tag}"))) for total, tag in _TOTALS.items()}
    # Jenkins' schema allows this total on a suite, but not on the root.
    del root.attrib["skipped"]
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _gates(view: View) -> Element:
    report = view.report
    suite = Element("testsuite", name="agentdiff.gates")
    facts = [
        ("verdict", report.verdict),
        ("base", wording.side_name(report.base)),
        ("base.runs", str(report.base.runs)),
        ("head", wording.side_name(report.head)),
        ("head.runs", str(report.head.runs)),
        *wording.setup(report),
    ]
    properties = SubElement(suite, "properties")
    for name, value in facts:
        SubElement(properties, "property", name=name, value=_text(value))

    comparison = _case(suite, "comparison")
    if view.gates.exit_status == ExitStatus.CANNOT_COMPARE:
        SubElement(comparison, "error", message=_text(f"not checked: {report.summary}"))
    elif report.verdict == "inconclusive":
        SubElement(comparison, "skipped", message=_text(report.summary))
    lines = [f"{report.verdict}: {report.summary}", wording.matched(report)]
    lines += [_line(finding) for finding in report.findings if finding.task is None]
    lines += [note.summary for note in report.validity]
    SubElement(comparison, "system-out").text = "\n".join(map(_text, lines))

    for check in view.gates.checks:
        case = _case(suite, check.gate)
        if check.status == "failed":
            failure = SubElement(case, "failure", message=_text(check.summary), type=check.gate)
            failure.text = "\n".join(_line(f) for f in report.findings if f.id in check.findings)
        elif check.status != "passed":
            SubElement(case, "skipped", message=_text(check.summary))
    return suite


def _tasks(view: View) -> Element:
    report = view.report
    suite = Element("testsuite", name="agentdiff.tasks")
    failing = {id_ for check in view.gates.checks for id_ in check.findings}
    by_task = defaultdict(list)
    for finding in report.findings:
        for name in wording.tasks_of(finding):
            by_task[name].append(finding)
    for task in report.tasks:
        case, findings = _case(suite, task.task), by_task[task.task]
        if task.quarantined is not None:
            SubElement(case, "skipped", message=_text(f"quarantined: {task.quarantined}"))
        elif failed := [finding for finding in findings if finding.id in failing]:
            SubElement(case, "failure", message=_text(failed[0].summary), type=failed[0].kind)
        elif not report.power.enough_data:
            SubElement(case, "skipped", message="too few runs to tell")
        if findings:
            SubElement(case, "system-out").text = "\n".join(map(_line, findings))
    for side, names in (("base", report.matching.base_only), ("head", report.matching.head_only)):
        for name in names:
            SubElement(_case(suite, name), "skipped", message=f"only {side} ran this task")
    return suite


def _case(suite: Element, name: str) -> Element:
    return SubElement(suite, "testcase", classname=suite.attrib["name"], name=_text(name))


def _line(finding: Finding) -> str:
    # A breach of a rule that base keeps is seen, and not tested.
    tested = "" if finding.kind == "rule" and not finding.p_value else f", {numbers.p_value(finding.p_value)}"
    evidence = f"{wording.standing(finding)}{tested}, id {finding.id}"
    parts = [f"{wording.scope(finding)}: {finding.summary} ({evidence})", wording.effects(finding)]
    return _text("; ".join(filter(None, [*parts, wording.remark(finding)])))


def _text(text: str) -> str:
    return one_line(text).translate(_NOT_CHARACTERS)
