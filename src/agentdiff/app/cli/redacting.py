"""The flag of every command that writes traces to the store."""

from typing import Annotated

from typer import Option

RedactOption = Annotated[
    list[str] | None,
    Option(
        "--redact",
        metavar="RULE",
        help="Remove this before anything is stored: secrets, key:GLOB, pattern:REGEX, or content (which "
        "keeps only keyed fingerprints). Repeat for more rules.",
    ),
]
