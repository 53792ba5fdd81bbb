"""Flags that mean the same on every command that takes them."""

from typing import Annotated, Literal

from typer import Option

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
        help="What scans the store: duckdb, spark, or spark=MASTER for a cluster.",
    ),
]
SampleOption = Annotated[
    int,
    Option(
        "--sample",
        metavar="SPANS",
        min=0,
        help="Of a ref with more spans than this, compare a random share of the runs. 0 compares them all.",
    ),
]
DEFAULT_SAMPLE = 500_000
RowsFormatOption = Annotated[
    Literal["table", "json", "csv"], Option("--format", help="json is one array of objects.")
]
