"""Writes the second half of docs/reference.md, every command and flag, from the CLI itself."""

import inspect
from pathlib import Path

from typer.core import TyperOption

from agentdiff.app.cli.commands import COMMANDS, build

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"
MARK = "<!-- scripts/reference.py writes the rest. -->\n"


def commands(group=None, prefix=""):
    """Each command that does something, by its full name."""
    for name, command in (group or build(COMMANDS)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def shown(command):
    return [parameter for parameter in command.params if not parameter.hidden]


def _row(parameter):
    name = ", ".join(parameter.opts) if isinstance(parameter, TyperOption) else ""
    takes = "" if getattr(parameter, "is_flag", False) else parameter.metavar or ""
    default = "" if parameter.default in (None, False, (), []) else f"`{parameter.default}`"
    default = "required" if parameter.required else default
    cells = (
        f"`{f'{name} {takes}'.strip() or parameter.name.upper()}`",
        default,
        " ".join(parameter.help.split()),
    )
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def page():
    lines, first_with = [], {}
    for name, command in commands():
        rows, same = [], {}
        for parameter in shown(command):
            row = _row(parameter)
            if (earlier := first_with.setdefault(row, name)) == name or not isinstance(
                parameter, TyperOption
            ):
                rows.append(row)
            else:
                same.setdefault(earlier, []).append(f"`{parameter.opts[0]}`")
        lines += ["", f"### agentdiff {name}", "", inspect.cleandoc(command.help)]
        if rows:
            lines += ["", "| Flag | Default | Meaning |", "|---|---|---|", *rows]
        for earlier, flags in same.items():
            lines += ["", f"As for [{earlier}](#agentdiff-{earlier.replace(' ', '-')}): {', '.join(flags)}."]
    return PAGE.read_text().partition(MARK)[0] + MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
