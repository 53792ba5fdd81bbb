import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentdiff.model.actions import actions_of
from agentdiff_collector.normalize import clip


def names(command, tool="bash"):
    return [action.name for action in actions_of(tool, {"command": command})]


@pytest.mark.parametrize(
    "command",
    [
        "pytest -q",
        "cd /repo && PYTHONPATH=src timeout 60 python3.11 -m pytest tests/a.py 2>&1 | tail -20",
        "python -m unittest discover",
        "uv run pytest",
        "./tests/runtests.py migrations",
        "python manage.py test",
        "npm run test:unit",
        "npx jest",
        "cargo test",
        ["bash", "-lc", "go test ./..."],
    ],
)
def test_every_way_to_run_tests_is_one_action(command):
    assert names(command) == ["tests"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("git -C repo commit -m 'run pytest; rm x' && git push", ["git commit", "git push"]),
        ("cat <<'EOF' > try_it.py\nrm -rf x\nEOF\npython try_it.py", ["edit", "python"]),
        ("cd src && echo x >> notes", ["edit"]),
        ("cat a.py 2>&1 | head", ["cat"]),
        ("cat a.py > /dev/null", ["cat"]),
        ("sed -i s/a/b/ f; sed -n 1p f", ["edit", "sed"]),
        ("find . -name '*.pyc' | xargs rm", ["find", "rm"]),
        ("echo $(date)", ["date"]),
        ("python -m pip install x", ["pip install"]),
        ("./deploy_acme.sh", ["a script"]),
        ("pip install pytest", ["pip install"]),
        ("", []),
    ],
)
def test_a_command_is_read_as_the_programs_that_it_runs(command, expected):
    assert names(command) == expected


def test_the_text_of_a_clipped_command_is_not_taken_for_programs():
    assert names(clip("ls\ncat <<EOF > a.py\n" + "secret words\n" * 300 + "EOF")) == ["ls", "edit"]


def test_another_tool_has_an_action_only_where_its_argument_is_a_plain_name():
    assert names("str_replace", "editor") == ["str_replace"]
    assert names("refund order 17", "editor") == []
    assert actions_of("search", {"query": "view"}) == ()


@settings(max_examples=50)
@given(st.text(alphabet="ab -m'\"$(){}<>|&;\n\\./=") | st.lists(st.text(max_size=3)) | st.integers())
def test_any_command_gives_actions_with_short_names(command):
    assert all(0 < len(name) < 60 for name in names(command))
