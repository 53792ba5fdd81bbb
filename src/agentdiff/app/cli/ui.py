"""`agentdiff ui`."""

from typing import Annotated

from typer import Option

from agentdiff.app.cli.listening import (
    AllowAnonymousOption,
    HostOption,
    TlsCertOption,
    TlsKeyOption,
    TokenFileOption,
    TokenOption,
)
from agentdiff.app.cli.options import (
    DEFAULT_SAMPLE,
    EngineOption,
    RunByOption,
    SampleOption,
    StoreOption,
    TaskByOption,
)


def ui(
    host: HostOption = "127.0.0.1",
    port: Annotated[int, Option("--port", min=0, max=65535, help="0 takes a free one.")] = 8000,
    token: TokenOption = None,
    token_file: TokenFileOption = None,
    allow_anonymous: AllowAnonymousOption = False,
    tls_cert: TlsCertOption = None,
    tls_key: TlsKeyOption = None,
    store: StoreOption = None,
    run_by: RunByOption = None,
    task_by: TaskByOption = None,
    engine: EngineOption = "duckdb",
    sample: SampleOption = DEFAULT_SAMPLE,
) -> None:
    """Browse comparisons and runs in a local, read-only web view."""
    from aiohttp import web

    from agentdiff.api.embedding import semantic_similarity
    from agentdiff.app.web import Source, application
    from agentdiff.model.terminal import say
    from agentdiff.project.config import current_project
    from agentdiff_collector.access import Access, read_tokens
    from agentdiff_collector.server.sockets import listen

    tokens = read_tokens(token, token_file)
    access = Access(
        host=host, tokens=tokens, allow_anonymous=allow_anonymous, tls_cert=tls_cert, tls_key=tls_key
    )
    # A missing model is an error now, and not on some page later.
    semantic_similarity(current_project().settings().similarity)
    source = Source(store=store, run_by=run_by, task_by=task_by, engine=engine, sample=sample)
    location = source.reader().store.location
    with listen(host, port, "--port") as listening:
        ready = f"Showing {location} at {access.url(listening.getsockname()[1])}/ (Ctrl-C stops)"
        if tokens:
            ready += "\nThe browser asks for a password: give the token, with any user name."
        web.run_app(
            application(source, access),
            sock=listening,
            ssl_context=access.ssl_context(),
            access_log=None,
            print=lambda _: say(ready),
        )
