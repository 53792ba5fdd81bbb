"""The manual is true: its commands parse, its marked examples run, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest
from typer import Context

import agentdiff
from agentdiff.app.cli.commands import COMMANDS, build
from agentdiff.app.cli.settings import check_keys
from agentdiff.app.demo.record import record_demo
from agentdiff.project.config.file import ConfigFile
from scripts import reference
from tests.support.places import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")])
BLOCK = re.compile(r"^ *```([^\n]*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
SHELL_SYNTAX = {"|", "||", "&", "&&", ">", ">>", ";"}


def blocks(page, *kinds):
    return [(kind, text) for kind, text in BLOCK.findall(page.read_text()) if kind in kinds]


def pages_with(*kinds):
    chosen = [page for page in PAGES if blocks(page, *kinds)]
    return pytest.mark.parametrize("page", chosen, ids=[str(page.relative_to(ROOT)) for page in chosen])


def lines_of(script):
    return [line.strip() for line in script.replace("\\\n", " ").splitlines() if line.strip()]


@pytest.fixture(scope="session")
def demo_store(tmp_path_factory):
    location = tmp_path_factory.mktemp("demo") / "store"
    record_demo(str(location))
    return location


@pages_with("sh", "sh run")
def test_commands_use_flags_that_exist(page):
    program = build(COMMANDS)
    for line in (line for _, script in blocks(page, "sh", "sh run") for line in lines_of(script)):
        if not (found := re.search(r"(?:^|&& |\| )(?:\w+=\S+ )*(?:\S+/)?agentdiff ([a-z-].*)", line)):
            continue
        words = shlex.split(found[1], comments=True)
        words = words[: next((index for index, word in enumerate(words) if word in SHELL_SYNTAX), None)]
        command = program if words[0] in COMMANDS or "." not in words[0] else program.commands["diff"]
        while hasattr(command, "commands") and not words[0].startswith("-"):
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        command.make_parser(Context(command)).parse_args(words)


@pages_with("sh run", "python run", "sql")
def test_marked_examples_run_on_the_demos_store(page, demo_store, repository, cli):
    repository.commit({"README.md": "An agent.\n"})
    shutil.copytree(demo_store, repository.path / ".agentdiff")
    for kind, text in blocks(page, "sh run", "python run", "sql"):
        if kind == "sql":
            results = [cli("sql", text, cwd=repository.path)]
        elif kind == "sh run" and all(re.fullmatch(r"agentdiff [^|&>$`]*", line) for line in lines_of(text)):
            results = [
                cli(*shlex.split(line, comments=True)[1:], cwd=repository.path) for line in lines_of(text)
            ]
        else:
            # A failed gate does not end a script: the demo's head is a regression.
            command = (
                ["bash", "-c", f"trap '[ $? = 1 ] || exit 2' ERR\n{text}"]
                if kind == "sh run"
                else [sys.executable, "-c", text]
            )
            results = [subprocess.run(command, cwd=repository.path, capture_output=True, text=True)]
        for done in results:
            assert done.returncode in ((0, 1) if kind == "sh run" else (0,)), f"{text}\n{done.stderr}"
            assert "Traceback" not in done.stderr


@pages_with("toml")
def test_settings_examples_are_accepted(page):
    for _, text in blocks(page, "toml"):
        content = tomllib.loads(text)
        if not re.search(r"agentdiff-accepted\.toml|pyproject\.toml", text.splitlines()[0]):
            check_keys(ConfigFile(path=page, content=content))


def test_links_lead_to_files_and_headings_that_exist():
    broken = []
    for page in PAGES:
        for target, anchor in re.findall(
            r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", BLOCK.sub("", page.read_text())
        ):
            file = page.parent / target if target else page
            headings = (
                re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE) if anchor and file.is_file() else []
            )
            anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
            if not file.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {target}#{anchor}")
    assert broken == []


def test_paths_of_the_repository_that_the_pages_name_exist():
    named = re.compile(r"`((?:src|collector|tests|benchmarks|scripts|deploy|examples|docs)/[\w./-]*)")
    paths = {path for page in PAGES for path in named.findall(page.read_text())}

    assert "src/agentdiff/app/cli/commands.py" in paths
    assert sorted(path for path in paths if not (ROOT / path).exists()) == []


def test_the_architecture_names_every_package():
    text = (ROOT / "ARCHITECTURE.md").read_text()
    packages = [*ROOT.glob("src/*/*/__init__.py"), *ROOT.glob("collector/*/*/__init__.py")]

    assert [file.parent.name for file in packages if f"`{file.parent.name}`" not in text] == []


def test_the_manual_has_at_most_eighteen_pages():
    assert len(list(ROOT.glob("docs/**/*.md"))) <= 18


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()

    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_readme_opens_with_what_the_demo_prints(demo_store, cli):
    [(_, shown), *_] = blocks(ROOT / "README.md", "text")
    sides = ["--base", "demo-base", "--head", "demo-head"]
    printed = cli("cohort", *sides, "--store", demo_store, env={"COLUMNS": "100"}).stdout

    # The demo really runs, so its durations differ each time.
    steady = [line for line in lines_of(shown) if "duration" not in line]
    assert [line for line in steady if line not in lines_of(printed)] == []


def test_every_command_and_flag_has_help_and_is_in_the_reference():
    for name, command in reference.commands():
        assert command.help, name
        assert [parameter.name for parameter in reference.shown(command) if not parameter.help] == [], name
    assert reference.page() == reference.PAGE.read_text(), "run scripts/reference.py"


def test_every_export_is_in_the_reference():
    text = reference.PAGE.read_text()

    assert [name for name in agentdiff.__all__ if f"`{name}`" not in text] == []
