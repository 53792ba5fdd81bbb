"""The report, budget and gate flags of the commands that compare, and the delivery of every report."""

import functools
import inspect
import os
import shlex
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from agentdiff.app.cli.flag_groups import with_group
from agentdiff.model.errors import AgentdiffError, ExitStatus
from agentdiff.report import Format, render

if TYPE_CHECKING:
    from agentdiff.diff import Report, Settings
    from agentdiff.diff.align import PairComparison
    from agentdiff.model.run import Cohort
    from agentdiff.report.view import View

_READER_FLAGS = ("store", "run_by", "task_by")
_NOT_FLAGS = ("output_file", "reader_flags", "default_gates")
_WIDEST, _SHORTEST, _TALLEST = 120, 23, 50


def _report(flag: str, help: str, metavar: str | None = None) -> Any:
    return Option(flag, help=help, metavar=metavar, rich_help_panel="Reports")


def _budget(flag: str, what: str) -> Any:
    return Option(flag, help=f"Budget for the rise in median {what}.", metavar="PCT", rich_help_panel="Gates")


@dataclass(frozen=True, kw_only=True)
class Reporting:
    """Each field with an `Option` is a flag."""

    format: Annotated[
        Format, _report("--format", "What to print: text, json, markdown, html or junit.", "FORMAT")
    ] = "text"
    json: Annotated[bool, _report("--json", "Short for --format json.")] = False
    everything: Annotated[bool, _report("--all", "Print everything, by task, instead of one screen.")] = False
    report_json: Annotated[Path | None, _report("--report-json", "Also write JSON here.", "FILE")] = None
    report_md: Annotated[Path | None, _report("--report-md", "Also write Markdown here.", "FILE")] = None
    report_html: Annotated[
        Path | None, _report("--report-html", "Also write one HTML page here.", "FILE")
    ] = None
    report_junit: Annotated[Path | None, _report("--report-junit", "Also write JUnit XML here.", "FILE")] = (
        None
    )
    show_values: Annotated[
        bool, _report("--show-values", "Put arguments, answers and prompts in formats other than text.")
    ] = False
    fail_on: Annotated[
        list[str] | None,
        Option(
            "--fail-on",
            metavar="LIST",
            help="What exits 1: eval-regression (the default), score-regression, performance-regression, "
            "behavioral-drift, comparison-validity, inconclusive, rules, cost-regression; or regression, "
            "drift, never; or tracediff's regressions, none.",
            rich_help_panel="Gates",
        ),
    ] = None
    max_cost_increase_pct: Annotated[float, _budget("--max-cost-increase-pct", "cost")] = 25
    max_input_token_increase_pct: Annotated[
        float, _budget("--max-input-token-increase-pct", "uncached input tokens")
    ] = 100
    max_output_token_increase_pct: Annotated[
        float, _budget("--max-output-token-increase-pct", "output tokens")
    ] = 100
    max_duration_increase_pct: Annotated[float, _budget("--max-duration-increase-pct", "duration")] = 100
    cost_tolerance: Annotated[
        float | None,
        Option(
            "--cost-tolerance",
            metavar="RATIO",
            min=0,
            help="Fail if a task's mean cost grows by more than this factor, noise or not, as in tracediff.",
            rich_help_panel="Gates",
        ),
    ] = None
    similarity: Annotated[
        Literal["lexical", "semantic"] | None,
        Option("--similarity", metavar="NAME", help="semantic also compares free text by its meaning."),
    ] = None
    output_file: Path | None = None
    """Takes the place of standard output."""
    default_gates: str = "regression"
    """What is checked without `fail_on`."""
    reader_flags: str = ""
    """What a suggested command needs in order to find the same runs."""

    def settings(self) -> "Settings":
        """The project's argument rules and accepted findings, with these budgets."""
        from agentdiff.diff import Budgets
        from agentdiff.project.config import current_project

        budgets = Budgets(
            max_cost_increase_pct=self.max_cost_increase_pct,
            max_input_token_increase_pct=self.max_input_token_increase_pct,
            max_output_token_increase_pct=self.max_output_token_increase_pct,
            max_duration_increase_pct=self.max_duration_increase_pct,
        )
        return replace(current_project().settings(), budgets=budgets, similarity=self.similarity)

    def check(self) -> None:
        """Refuse now what would otherwise fail after the agent's runs were paid for."""
        from agentdiff.api.embedding import semantic_similarity
        from agentdiff.diff.gates.cohort import parse_gates

        if self.fail_on:
            parse_gates(self.fail_on)
        self.settings()
        semantic_similarity(self.similarity)
        paths = [path.resolve() for _, path in self._files]
        for path in paths:
            _check_writable(path)
            if paths.count(path) > 1:
                raise AgentdiffError(f"two reports would both be written to {path}")

    def deliver(self, report: "Report", base: "Cohort", head: "Cohort") -> ExitStatus:
        """Write the files, print the report, and give the exit status that the gates decide."""
        from agentdiff.api.accepting import remember_findings
        from agentdiff.diff.gates.cohort import judge
        from agentdiff.report.view import View

        remember_findings(report)
        gates = judge(
            report, self.fail_on or None, cost_tolerance=self.cost_tolerance, default=self.default_gates
        )
        rendered = functools.partial(
            render,
            report,
            show_values=self.show_values,
            gates=gates,
            cohorts=(base, head),
            settings=self.settings(),
        )
        if not self._write(rendered):
            self._print(View.of(report, show_values=True, gates=gates))
        return gates.exit_status

    def deliver_pair(self, report: "PairComparison", names: tuple[str, str]) -> None:
        """Write the files and print the report. `names` are what the user called the two runs."""
        from agentdiff.model.terminal import console
        from agentdiff.report.pair_view import PairView
        from agentdiff.report.text.pair import screen, verdict_lines

        view = PairView(report, show_values=True, show_matches=self.everything)
        rendered = functools.partial(
            render, report, show_values=self.show_values, show_matches=self.everything
        )
        if not self._write(rendered):
            console().print(screen(view, names))
            console().print(verdict_lines(view), soft_wrap=True)
        elif self.output_file:
            console(stderr=True).print(verdict_lines(view), soft_wrap=True)

    def _write(self, rendered: Callable[[Format], str]) -> bool:
        """Write every output but the terminal's coloured text, and return whether nothing is left."""
        # Files come first, since a closed pipe ends the process.
        for format, path in self._files:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(rendered(format), encoding="utf-8")
        if self._format != "text" and not self.output_file:
            sys.stdout.flush()
            sys.stdout.buffer.write(rendered(self._format).encode())
            sys.stdout.flush()
        return self._format != "text" or self.output_file is not None

    @property
    def _format(self) -> Format:
        return "json" if self.json else self.format

    @property
    def _files(self) -> list[tuple[Format, Path]]:
        asked: list[tuple[Format, Path | None]] = [
            ("json", self.report_json),
            ("markdown", self.report_md),
            ("html", self.report_html),
            ("junit", self.report_junit),
            (self._format, self.output_file),
        ]
        return [(format, path) for format, path in dict.fromkeys(asked) if path is not None]

    def _print(self, view: "View") -> None:
        from rich.text import Text

        from agentdiff.model.terminal import console
        from agentdiff.report.text import HEIGHT, WIDTH, lines_of

        screen = console()
        width, height = WIDTH, HEIGHT
        if screen.is_terminal:
            # One line is left for the prompt that follows.
            width, height = min(screen.width, _WIDEST), min(max(screen.height - 1, _SHORTEST), _TALLEST)
        lines = lines_of(
            view, width=width, height=None if self.everything else height, flags=self.reader_flags
        )
        screen.print(Text("\n").join(lines), soft_wrap=True)


def with_reporting(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags of `Reporting` in place of its parameter `reporting`."""
    flags = [flag for flag in inspect.signature(Reporting).parameters.values() if flag.name not in _NOT_FLAGS]

    def make(values: dict[str, Any], others: Mapping[str, Any]) -> Reporting:
        given = [f"--{name.replace('_', '-')}={others[name]}" for name in _READER_FLAGS if others.get(name)]
        reporting = Reporting(**values, reader_flags=shlex.join(given))
        reporting.check()
        return reporting

    return with_group(command, "reporting", flags, make)


def _check_writable(path: Path) -> None:
    if path.is_dir():
        raise AgentdiffError(f"cannot write a report to {path}: it is a directory")
    existing = next(place for place in (path, *path.parents) if place.exists())
    if existing != path and not existing.is_dir():
        raise AgentdiffError(f"cannot write a report to {path}: {existing} is not a directory")
    if not os.access(existing, os.W_OK):
        raise AgentdiffError(f"cannot write a report to {path}: permission denied")
