import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from agentdiff.model.errors import AgentdiffError
from agentdiff.runner.harnesses.suite.suite import read_suite

CLEAN = """\
suite: café
tasks:
  - id: refund
    input: Rembourser 5 €
    expect:
      tools: [refund]
"""


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="suite.yaml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_suite(tmp_path / name)

    return write_and_read


def test_the_hash_and_split_are_tracediffs(read):
    tasks = "tasks: [{id: refund, input: hi}, {id: search, input: yo}]"
    assert read(f"{{suite: s, {tasks}}}").hash == "e3831163dc91"
    # The two draw 0.6602 and 0.6255.
    assert [task.id for task in read(f"{{holdout_fraction: 0.63, {tasks}}}").tasks("holdout")] == ["search"]


@given(st.sets(st.text("abc", min_size=1), min_size=2, max_size=8))
def test_adding_a_task_moves_no_other_between_the_splits(tmp_path_factory, ids):
    path = tmp_path_factory.getbasetemp() / "split.json"

    def held_out(names):
        path.write_text(json.dumps({"holdout_fraction": 0.5, "tasks": [{"id": name} for name in names]}))
        return {task.id for task in read_suite(path).tasks("holdout")}

    first, *rest = sorted(ids)
    assert held_out(rest) == held_out([first, *rest]) - {first}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        f"---\n# A comment.\n{CLEAN}\n\n",
        yaml.safe_dump(yaml.safe_load(CLEAN), default_flow_style=True),
    ],
)
def test_a_suite_as_people_save_it_is_the_same_suite(read, saved):
    clean, other = read(CLEAN), read(saved)
    assert (other.hash, other.content) == (clean.hash, clean.content)


def test_json_with_tabs_is_the_same_suite_and_its_errors_have_lines(read):
    text = json.dumps(yaml.safe_load(CLEAN), indent="\t")
    assert read(text, "suite.json").hash == read(CLEAN).hash
    with pytest.raises(AgentdiffError, match="line 8: unknown key 'tols'"):
        read(text.replace("tools", "tols"), "suite.json")


@pytest.mark.parametrize("value", ["49.90", "007", "no", "12:30", "2026-01-02"])
def test_a_checks_value_is_the_text_that_was_typed(read, value):
    suite = read(f"tasks:\n- id: a\n  checks:\n  - type: output_equals\n    value: {value}\n")
    assert suite.content.tasks[0].checks[0].value == value


def test_anchors_can_share_expectations(read):
    suite = read("x-usual: &usual {max_steps: 3}\ntasks:\n- {id: a, expect: {<<: *usual, tools: search}}\n")
    assert (suite.content.tasks[0].expect.max_steps, suite.content.tasks[0].expect.tools) == (3, ["search"])


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("      max_cost: 1\n", "line 7: unknown key 'max_cost'. Did you mean 'max_cost_usd'?"),
        ("    max_steps: 1\n", "line 7: unknown key 'max_steps'. It belongs under 'expect'."),
        ("sed: 1\n", "line 7: unknown key 'sed'. Did you mean 'seed'?"),
        (
            "      mode: exact\n",
            "line 7: mode: input should be 'subset', 'strict' or 'unordered', not 'exact'",
        ),
        ("      max_cost_usd: .nan\n", "line 7: max_cost_usd: input should be a finite number"),
        ("      tools: [other]\n", "line 7: not valid YAML: 'tools' is given twice"),
        ("\tmode: strict\n", "Indent with spaces, not tabs."),
        ("  - id: refund\n", "line 7: two tasks have the id 'refund'"),
        ("  - input: hi\n", "line 7: 'id' is missing"),
        ("  - hi\n", "line 7: tasks: expected keys and values, not 'hi'"),
        ("    turns: [hi]\n", "has both 'input' and 'turns'"),
        ("    workspace: nowhere\n", "line 7: no directory 'nowhere'"),
        ("    checks:\n    - type: output_contain\n", "line 8: unknown check 'output_contain'. Did you mean"),
        (
            "    checks:\n    - type: output_contains\n",
            "line 8: a check of type output_contains needs a 'value'",
        ),
        ("    checks:\n    - {type: output_regex, value: (}\n", "line 8: '(' is not a regular expression"),
        (
            "    checks:\n    - {type: python, value: score}\n",
            "line 8: 'score' should look like module:function",
        ),
        ("metadata: &loop [*loop]\n", "refers to itself"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, more, message):
    with pytest.raises(AgentdiffError) as raised:
        read(CLEAN + more)
    assert message in str(raised.value)


def test_aliases_that_expand_without_measure_are_refused(read):
    levels = "".join(f"x-{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 10)}]\n" for n in range(12))
    with pytest.raises(AgentdiffError, match="more than 2,000,000 values"):
        read(f"x-0: &l0 [a]\n{levels}{CLEAN}")
