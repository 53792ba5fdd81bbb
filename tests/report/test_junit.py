from xml.etree import ElementTree

from agentdiff.diff.gates.cohort import judge
from agentdiff.report import render
from tests.support.comparisons import HOSTILE, changed, cohort, compared, hostile


def parsed(report, fail_on=None, **options):
    return ElementTree.fromstring(render(report, "junit", gates=judge(report, fail_on), **options).encode())


def cases_with(root, tag):
    return {case.get("name") for case in root.iter("testcase") if case.find(tag) is not None}


def test_drift_that_no_gate_asked_about_fails_nothing_but_is_told():
    root = parsed(changed()[0])
    assert root.get("failures") == "0"
    assert "issue_refund" in root.find(".//testcase[@name='refund']/system-out").text


def test_a_failed_gate_fails_its_case_and_the_tasks_behind_it():
    root = parsed(changed()[0], "behavioral-drift")
    assert cases_with(root, "failure") == {"behavioral-drift", "refund", "capital", "notes"}
    assert (root.get("tests"), root.get("failures")) == ("6", "4")


def test_a_comparison_that_could_not_be_made_is_an_error_and_nothing_in_it_passes():
    root = parsed(compared(cohort("a", {"x": []}), cohort("b", {"y": []}))[0])
    assert cases_with(root, "error") == {"comparison"}
    assert cases_with(root, "skipped") == {"eval-regression", "x", "y"}
    assert set(root.attrib) <= {"name", "time", "tests", "failures", "errors"}


def test_users_text_stays_text_in_well_formed_xml():
    root = parsed(hostile()[0], show_values=True)
    assert HOSTILE[0] in {case.get("name") for case in root.iter("testcase")}
