"""The list of commands. Each is a function, or a group of them, in a module beside this one."""

from collections.abc import Iterable
from importlib import import_module
from typing import cast

import typer
from typer.core import TyperGroup

# Section of the help, then command, then `module:attribute`.
SECTIONS = {
    "Start": {"demo": "demo:demo", "init": "init:init", "doctor": "doctor:doctor"},
    "Collect": {
        "exec": "exec:exec_",
        "serve": "serve:serve",
        "ingest": "ingest:ingest",
        "score": "score:score",
    },
    "Compare": {
        "run": "run:run",
        "estimate": "estimate:estimate",
        "cohort": "cohort:cohort",
        "bisect": "bisect:bisect",
        "history": "history:history",
        "check": "check:check",
        "noise": "noise:noise",
        "accept": "accept:accept",
        "diff": "diff:diff",
        "git-diff": "git_diff:git_diff",
        "suite": "suite:suite",
    },
    "Explore": {
        "refs": "refs:refs",
        "runs": "runs:runs",
        "show": "show:show",
        "sql": "sql:sql",
        "ui": "ui:ui",
        "mcp": "mcp:mcp",
        "store": "store:app",
    },
}
COMMANDS = {
    name: (section, target) for section, entries in SECTIONS.items() for name, target in entries.items()
}


def build(names: Iterable[str]) -> TyperGroup:
    """The program with just the commands named, so that running one does not import the others."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_program)
    for name in names:
        section, target = COMMANDS[name]
        module, attribute = target.split(":")
        command = getattr(import_module(f"agentdiff.app.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=section)
        else:
            app.command(name, rich_help_panel=section)(command)
    return cast(TyperGroup, typer.main.get_command(app))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("agentdiff", version("agentdiff-otel"))
        raise typer.Exit


def _program(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Tell what an LLM agent does differently between two git refs. Start with: agentdiff demo"""
