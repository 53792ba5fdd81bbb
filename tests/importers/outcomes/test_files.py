import pytest

from agentdiff.importers.outcomes.files import read_rows
from agentdiff.model.errors import AgentdiffError

CLEAN = "task,passed,accuracy\ncafé,true,0.5\nsearch,false,0.25\n"
EXPECTED = [("café", True, {"accuracy": 0.5}), ("search", False, {"accuracy": 0.25})]


@pytest.fixture
def read(tmp_path):
    def write_and_read(content):
        (tmp_path / "results").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_rows(tmp_path / "results")

    return write_and_read


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        "sep=;\r\nTask;Passed;Accuracy\r\ncafé;TRUE;0,5\r\nsearch;FALSE;0,25\r\n;;\r\n",
        'Eval results,,\n\n" Task ", Status ,Accuracy Score,\ncafé , PASS,50%,\n\nsearch,Fail,25 %,\n',
        ",taskId,success,score_accuracy,latency_ms,output\n0,café,1,0.5,900,391\n1,search,0,0.25,800,12\n2,idle,skipped,,,\n",
        "task,metric,value,passed\ncafé,accuracy,0.5,yes\nsearch,accuracy,0.25,no\n",
        '{"task": "café", "passed": true, "scores": {"accuracy": 0.5}}\n\n'
        '{"task": "search", "passed": "false", "accuracy": 0.25}',
        '[\n {"name": "café", "pass": 1, "accuracy": 0.5},\n'
        ' {"name": "search", "pass": 0, "accuracy": "0.25"}\n]',
        '<?xml version="1.0" encoding="utf-16"?><testsuites><testsuite>'
        '<testcase name="café"><properties>'
        '<property name="score.accuracy" value="0.5"/></properties></testcase>'
        '<testcase name="search"><properties>'
        '<property name="score.accuracy" value="0.25"/></properties><error/></testcase>'
        '<testcase name="idle"><skipped/></testcase></testsuite></testsuites>'.encode("utf-16"),
    ],
)
def test_results_as_people_save_them_read_the_same(read, saved):
    assert [(row.names[0], row.passed, row.scores) for row in read(saved)] == EXPECTED


def test_a_line_for_each_scorer_makes_one_row_for_each_run(read):
    rows = read("task,scorer,score\na,tone,1\na,facts,0\na,tone,0.5\na,facts,1\n")
    assert [row.scores for row in rows] == [{"tone": 1, "facts": 0}, {"tone": 0.5, "facts": 1}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no outcomes or scores"),
        ("task,comment\na,fine\n", "holds no outcomes or scores"),
        ("a,true\nb,false\n", "found no header row"),
        ("task,passed\na,true\nb,maybe\n", "line 3: passed is 'maybe'"),
        ("task,score\na,high\n", "line 2: score is 'high', which is not a number"),
        ("task,tone\na,1\nb,about 1\nc,0\n", "line 3: tone is"),
        ("task,score\na,0,5\n", "line 2 has more cells than the header"),
        ("task;score\na;1,234\n", "could mark decimals or thousands"),
        ('task,passed\n"a,true\nb,false\n', "line 3: unexpected end of data"),
        ('{"task": "a", "passed": true}\n{"task": "b", "pas', "line 2: not valid JSON"),
        ('{"passed": true}', "line 1: nothing says which run"),
        ("<testsuite><testcase", "not valid XML"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><testsuite/>', "declares XML entities"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(read, content, message):
    with pytest.raises(AgentdiffError, match=message):
        read(content)


def test_a_junit_failure_gives_the_first_line_of_its_message(tmp_path):
    case = (
        '<testcase name="refund"><failure message="assert 15 == None&#10; + where 15 = refund()"/></testcase>'
    )
    (tmp_path / "junit.xml").write_text(f"<testsuite>{case}</testsuite>")
    assert read_rows(tmp_path / "junit.xml")[0].failed_checks == ("assert 15 == None",)
