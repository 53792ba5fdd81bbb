"""The flags of every command that opens a port."""

from pathlib import Path
from typing import Annotated

from typer import Option

_PANEL = "Access"

HostOption = Annotated[
    str, Option("--host", metavar="ADDRESS", help="Listen here. Beyond loopback, a token is needed.")
]
TokenOption = Annotated[
    str | None,
    Option(
        "--token",
        metavar="TOKEN",
        help="Admit only this bearer token. Other users can see flags, so prefer AGENTDIFF_TOKEN.",
        show_default=False,
        rich_help_panel=_PANEL,
    ),
]
TokenFileOption = Annotated[
    Path | None,
    Option(
        "--token-file",
        metavar="FILE",
        help="Admit the tokens in this file, one a line.",
        rich_help_panel=_PANEL,
    ),
]
AllowAnonymousOption = Annotated[
    bool, Option("--allow-anonymous", help="Listen beyond loopback with no token.", rich_help_panel=_PANEL)
]
TlsCertOption = Annotated[
    Path | None,
    Option("--tls-cert", metavar="FILE", help="Serve TLS with this PEM certificate.", rich_help_panel=_PANEL),
]
TlsKeyOption = Annotated[
    Path | None,
    Option("--tls-key", metavar="FILE", help="The certificate's PEM key.", rich_help_panel=_PANEL),
]
