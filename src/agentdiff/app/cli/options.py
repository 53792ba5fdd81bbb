"""Flags that mean the same on every command that takes them."""

from typing import Annotated, Any, Literal

from typer import Option

Many = list[str] | None
"""The values of a flag that may be given several times."""

StoreOption = Annotated[
    str | None,
    Option(
        "--store",
        metavar="DIR",
        help="The store: a directory or s3://bucket/prefix. Default: .agentdiff in the project's root.",
    ),
]
RunByOption = Annotated[
    str | None,
    Option("--run-by", metavar="ATTRIBUTE", help="Tell runs apart by this attribute, or by 'trace'."),
]
TaskByOption = Annotated[
    str | None,
    Option(
        "--task-by",
        metavar="ATTRIBUTE",
        help="Name each run's task by this attribute, or by 'prompt' or 'agent'.",
    ),
]
EngineOption = Annotated[
    str,
    Option(
        "--engine",
        metavar="ENGINE",
        help="What assembles the runs: duckdb for this machine, spark, or spark=MASTER for a cluster.",
    ),
]
SampleOption = Annotated[
    int,
    Option(
        "--sample",
        metavar="SPANS",
        min=0,
        help="If a ref has more spans than this, compare a share of the runs, the same tasks on each side.",
    ),
]
DEFAULT_SAMPLE = 0
RowsFormatOption = Annotated[
    Literal["table", "json", "csv"], Option("--format", help="json is one array of objects.")
]


def selecting(flag: str, metavar: str, help: str) -> Any:
    """A flag that chooses which runs a command reads."""
    return Option(flag, metavar=metavar, help=help, rich_help_panel="Select runs")
