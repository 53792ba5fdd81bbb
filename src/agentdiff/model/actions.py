"""What a call of a shell or an editor does, in a few words that are the same however the call is written.

An action is named after a program, or by the tool itself. Its name never holds a file's name or an argument.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import dropwhile
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple

from agentdiff.model.values import is_clipped

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

TESTS, EDIT, SCRIPT = "tests", "edit", "a script"
"""The actions that stand for any program which runs tests, any which changes a file, and any script."""

_COMMAND_KEYS = ("command", "cmd", "commands", "command_line", "script", "keystrokes")
_ACTION_KEYS = ("command", "action", "operation")

_SHELL_TOOL = re.compile(r"bash|shell|terminal|exec|command|cmd|^sh$|^run$", re.IGNORECASE)
_ONLY_READS = re.compile(
    r"(?:^|[_.-])(?:get|list|search|find|read|view|look_?up|fetch|query|check|verify|describe|show|grep|glob)",
    re.IGNORECASE,
)
_ACTION_NAME = re.compile(r"[a-z][A-Za-z_-]{0,31}")
_PROGRAM_NAME = re.compile(r"[a-z][a-z_+-]{0,23}\d{0,2}")
_MODULE_NAME = re.compile(r"[a-z_.]{1,32}")
_SUBCOMMAND = re.compile(r"[a-z][a-z-]*")
_HAS_SUBCOMMANDS = re.compile(
    r"git|gh|npm|pnpm|yarn|bun|pip|uv|poetry|conda|cargo|go|docker|podman|kubectl|helm|terraform|make"
    r"|aws|gcloud|az|apt|apt-get|brew|systemctl|dotnet|mvn|gradle|bundle|rails|ruff"
)
_OPTIONS_WITH_A_VALUE = ("-C", "-c", "-n", "-R", "--repo", "--prefix", "--namespace", "--context")
_WRAPPERS = ("sudo", "env", "time", "timeout", "nohup", "nice", "xargs", "exec", "npx", "bunx", "uvx")
_RUNNERS = ("uv", "poetry", "pipenv", "pdm", "hatch", "bundle", "coverage")
_SHELLS = ("sh", "bash", "zsh", "dash")
_INTERPRETERS = ("python", "node", "ruby", "perl", "php", *_SHELLS)
_HOUSEKEEPING = ("cd", "pushd", "popd", "export", "source", "set", "true", "false", "echo", "printf", "exit")
_TEST_PROGRAM = re.compile(
    r"pytest|py\.test|unittest|nose2?|nosetests|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest"
)
_TEST_SCRIPT = re.compile(r"(?:run_?)?tests?(?:\.\w+)?")
_FILTERS = (
    "head",
    "tail",
    "grep",
    "sort",
    "uniq",
    "wc",
    "cut",
    "tr",
    "cat",
    "less",
    "sed",
    "awk",
    "jq",
    "tee",
)
_EDITORS = ("patch", "apply_patch", "git apply", "tee")
_HEREDOC_END = re.compile(r"""<<-? ?["']?([A-Za-z_]\w*)""")
_LONGEST_COMMAND = 20_000
_DEEPEST = 4


class Action(NamedTuple):
    name: str
    """Such as `str_replace`, `git commit`, `grep` or `tests`."""
    program: str | None
    """The program of a shell command, which for a script is users' data. None for a tool's own action."""


def is_shell(tool: str) -> bool:
    return _SHELL_TOOL.search(tool) is not None


def only_reads(tool: str) -> bool:
    """Whether a tool's name says that it finds something out, and changes nothing."""
    return _ONLY_READS.search(tool) is not None


def action_keys(tool: str) -> tuple[str, ...]:
    """The arguments that may say what a call of `tool` does."""
    return _COMMAND_KEYS if is_shell(tool) else _ACTION_KEYS


def actions_of(tool: str, arguments: Any) -> tuple[Action, ...]:
    """What one call does, in order and each once. Empty for an ordinary tool, which does one thing."""
    if not isinstance(arguments, dict):
        return _shell_actions(arguments) if isinstance(arguments, str) and is_shell(tool) else ()
    if is_shell(tool) and (key := next((key for key in _COMMAND_KEYS if key in arguments), None)):
        return command_actions(arguments[key])
    named = (arguments.get(key) for key in _ACTION_KEYS)
    return tuple(
        Action(name, None) for name in named if isinstance(name, str) and _ACTION_NAME.fullmatch(name)
    )[:1]


def command_actions(command: Any) -> tuple[Action, ...]:
    """`command` is a script, a list of scripts or the words of one command."""
    if isinstance(command, list) and command and all(isinstance(part, str) for part in command):
        command = "\n".join(command) if " " in command[0] else shlex.join(command)
    return _shell_actions(command) if isinstance(command, str) else ()


@lru_cache(maxsize=4096)
def _shell_actions(script: str, depth: int = 0) -> tuple[Action, ...]:
    if is_clipped(script):
        # A long command is most often the text of a file, whose closing word was clipped with the rest.
        script = "\n".join([script.rpartition("\n")[0] or script, *_HEREDOC_END.findall(script)[-1:]])
    tree = _parser().parse(script[:_LONGEST_COMMAND].encode(errors="replace"))
    found: list[Action] = []
    pending = [tree.root_node]
    while pending:
        node = pending.pop()
        # What follows a part that cannot be parsed may be any text, and not commands.
        if node.is_error and found:
            break
        if node.type == "command" and not _only_trims_output(node):
            parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            actions = list(_actions_of_words(list(map(_unquoted, parts)), depth))
            found += [Action(EDIT, "cat")] if _writes_text(node, parts) else actions
        if node.type != "heredoc_body":
            pending += reversed(node.named_children)
    return tuple(dict.fromkeys(found))


@cache
def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


def _unquoted(node: "Node") -> str:
    text = (node.text or b"").decode(errors="replace")
    return text[1:-1] if text[:1] in ("'", '"') and text[-1] == text[0] else text


def _only_trims_output(command: "Node") -> bool:
    """Whether a command is a filter after a pipe, as in `| head`."""
    name, before = command.child_by_field_name("name"), command.prev_sibling
    return bool(name and before and before.type in ("|", "|&") and _unquoted(name) in _FILTERS)


def _writes_text(command: "Node", parts: Sequence["Node"]) -> bool:
    """Whether a command is `cat`, `echo` or `printf` with its output sent to a file."""
    if not parts or parts[0].text not in (b"cat", b"echo", b"printf"):
        return False
    # In `a && b > file`, the grammar puts the redirection around the whole list.
    statement = command
    while (
        statement.parent
        and statement.parent.type in ("list", "pipeline")
        and not statement.next_named_sibling
    ):
        statement = statement.parent
    if statement.parent is None or statement.parent.type != "redirected_statement":
        return False
    outer = statement.parent.children_by_field_name("redirect")
    redirects = [*outer, *(inner for each in outer for inner in each.children_by_field_name("redirect"))]
    return any(re.match(rb">>?\s*(?![\s>&]|/dev/)", each.text or b"") for each in redirects)


def _actions_of_words(words: list[str], depth: int) -> Iterator[Action]:
    if not words or depth > _DEEPEST:
        return
    program, rest = re.sub(r"^(python|pip)[\d.]+$", r"\1", PurePosixPath(words[0]).name), words[1:]
    if program in _WRAPPERS:
        yield from _actions_of_words(_without_options(rest), depth + 1)
    elif program in _RUNNERS and rest[:1] in (["run"], ["exec"]):
        yield from _actions_of_words(_without_options(rest[1:]), depth + 1)
    elif program in _SHELLS and len(rest) > 1 and re.fullmatch(r"-\w*c", rest[0]):
        yield from _shell_actions(rest[1], depth + 1)
    elif program == "python" and "-m" in rest[:3] and (module := rest[rest.index("-m") + 1 :]):
        named = list(_actions_of_words(module, depth + 1))
        is_known = named and (named[0].name == TESTS or _HAS_SUBCOMMANDS.fullmatch(module[0]))
        name = f"python -m {module[0]}" if _MODULE_NAME.fullmatch(module[0]) else "python -m"
        yield from named if is_known else [Action(name, name)]
    elif program not in _HOUSEKEEPING and program:
        yield _action_of_program(program, rest, is_local=words[0].startswith(".") and "/bin/" not in words[0])


def _without_options(words: list[str]) -> list[str]:
    """From the first word that is no option, duration or assignment."""
    return list(dropwhile(re.compile(r"-|\d|\w+=|\{\}").match, words))


def _action_of_program(program: str, rest: list[str], *, is_local: bool) -> Action:
    """A script's name is chosen anew by each run, or is the user's own, so every script is `a script`."""
    if _TEST_PROGRAM.fullmatch(program):
        return Action(TESTS, program)
    plain = [
        word
        for word, before in zip(rest, ["", *rest], strict=False)
        if not word.startswith("-") and before not in _OPTIONS_WITH_A_VALUE
    ]
    is_script = is_local or not _PROGRAM_NAME.fullmatch(program)
    if is_script or program in _INTERPRETERS:
        script, *given = [program, *plain] if is_script else plain or [""]
        name = SCRIPT if is_script else program
        runs_tests = given[:1] == ["test"] or re.fullmatch(r"run_?tests?\.\w+", PurePosixPath(script).name)
        return Action(TESTS, name) if runs_tests or script.endswith("bin/test") else Action(name, program)
    if _HAS_SUBCOMMANDS.fullmatch(program) and plain and _SUBCOMMAND.fullmatch(plain[0]):
        program = f"{program} {plain[0]}"
        if _TEST_SCRIPT.fullmatch(plain[plain[0] == "run" and len(plain) > 1].partition(":")[0]):
            return Action(TESTS, program)
    in_place = program == "sed" and any(re.match(r"-[a-zA-Z]*i|--in-place", word) for word in rest)
    return Action(EDIT if in_place or program in _EDITORS else program, program)
