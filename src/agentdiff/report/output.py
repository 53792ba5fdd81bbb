"""Where the comparison of two runs goes, and in which formats."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from agentdiff.diff.align.pair import PairReport
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.terminal import console
from agentdiff.report.json.pair import json_text
from agentdiff.report.markdown.pair import markdown
from agentdiff.report.text import pair as text

Format = Literal["text", "json", "markdown"]

# With the names that agent-trajectory-diff and agentdelta use.
_FORMATS: dict[str, Format] = {
    "text": "text",
    "terminal": "text",
    "rich": "text",
    "json": "json",
    "markdown": "markdown",
    "pr": "markdown",
}


def format_named(name: str) -> Format:
    if name.lower() not in _FORMATS:
        raise AgentdiffError(f"diff has no format '{name}'. Use text, json or markdown")
    return _FORMATS[name.lower()]


@dataclass(frozen=True, kw_only=True)
class Output:
    format: Format
    file: Path | None
    """Takes the place of stdout."""
    also: dict[Format, Path | None]
    show_values: bool
    show_matches: bool

    def deliver(self, report: PairReport, names: tuple[str, str]) -> None:
        for format, path in [*self.also.items(), (self.format, self.file)]:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(self._rendered(report, format), encoding="utf-8")
        if self.file:
            console(stderr=True).print(text.gate_lines(report), soft_wrap=True)
        elif self.format == "text":
            screen = console()
            screen.print(text.screen(report, show_matches=self.show_matches, names=names))
            screen.print(text.gate_lines(report), soft_wrap=True)
        else:
            sys.stdout.buffer.write(self._rendered(report, self.format).encode())
            sys.stdout.flush()

    def _rendered(self, report: PairReport, format: Format) -> str:
        if format == "json":
            return json_text(report, show_values=self.show_values)
        if format == "markdown":
            return markdown(report, show_values=self.show_values, show_matches=self.show_matches)
        return text.plain_text(report, show_matches=self.show_matches, with_gates=True)
