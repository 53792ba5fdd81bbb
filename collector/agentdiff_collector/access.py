"""Who may talk to a server: bearer tokens, TLS, and what keeps web pages away from a local one."""

import base64
import hmac
import ipaddress
import ssl
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Middleware

from agentdiff_collector.errors import CollectorError
from agentdiff_collector.saved_text import saved_text

HEALTH_PATH = "/healthz"

# Names that no web site can point at this machine. Containers on a desktop reach loopback by the last two.
_LOCAL_NAMES = ("localhost", "host.docker.internal", "host.containers.internal")


@dataclass(frozen=True)
class Refusal:
    status: int
    message: str


@dataclass(frozen=True, kw_only=True)
class Access:
    """Where a server listens and whom it admits. An unsafe combination cannot be constructed."""

    host: str = "127.0.0.1"
    tokens: tuple[str, ...] = field(default=(), repr=False)
    allow_anonymous: bool = False
    tls_cert: Path | None = None
    tls_key: Path | None = None

    def __post_init__(self) -> None:
        if not (self.tokens or self.allow_anonymous or is_loopback(self.host)):
            raise CollectorError(
                f"--host '{self.host}' would let anyone on the network in. Set a token (AGENTDIFF_TOKEN or "
                "--token-file), or pass --allow-anonymous."
            )
        if not all(token and token.isascii() and token.isprintable() for token in self.tokens):
            raise CollectorError("a token must be printable ASCII, and not empty")
        if (self.tls_cert is None) != (self.tls_key is None):
            raise CollectorError("--tls-cert and --tls-key go together")

    def url(self, port: int) -> str:
        """The address at which a client on this machine reaches `port`."""
        host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"{'https' if self.tls_cert else 'http'}://{with_port(host, port)}"

    def ssl_context(self) -> ssl.SSLContext | None:
        if self.tls_cert is None:
            return None
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            # Without a password of its own, OpenSSL would prompt for one.
            context.load_cert_chain(self.tls_cert, self.tls_key, password="")
        except OSError as error:
            raise CollectorError(
                f"cannot use {self.tls_cert} and {self.tls_key} for TLS: {error.strerror}. They must be a "
                "PEM certificate chain and its unencrypted PEM key."
            ) from None
        return context

    def admits(self, authorization: str | None) -> bool:
        """Whether an Authorization header holds a token: as a bearer, or as a browser's Basic password."""
        if not self.tokens:
            return True
        scheme, _, credentials = (authorization or "").strip().partition(" ")
        offered = credentials.strip().encode(errors="replace")
        if scheme.lower() == "basic":
            try:
                offered = base64.b64decode(offered).partition(b":")[2]
            except ValueError:
                return False
        elif scheme.lower() != "bearer":
            return False
        return any(hmac.compare_digest(offered, token.encode()) for token in self.tokens)

    def refusal(self, headers: Mapping[str, str], *, serves_pages: bool = False) -> Refusal | None:
        """Why an HTTP request is not let in. A server of pages admits its own pages, and links to them."""
        host, origin = headers.get("Host", ""), headers.get("Origin")
        if not self.tokens and is_loopback(self.host) and not _is_local_name(host):
            # A site can point its own name at 127.0.0.1, and is then of the same origin as this server.
            return Refusal(403, "this server answers only to localhost, unless it has a token")
        foreign = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        if serves_pages:
            followed_link = headers.get("Sec-Fetch-Dest") == "document" and origin is None
            foreign = foreign and not followed_link
            origin = None if origin in (f"http://{host}", f"https://{host}") else origin
        if foreign or origin is not None:
            return Refusal(403, "requests from web pages are refused")
        if not self.admits(headers.get("Authorization")):
            return Refusal(401, "a valid token is needed: send the header 'Authorization: Bearer TOKEN'")
        return None


def read_tokens(token: str | None, token_file: Path | None) -> tuple[str, ...]:
    """The tokens of `--token` and `--token-file`. A file has one on each line, so that they can rotate."""
    tokens = [] if token is None else [token.strip()]
    if token_file is not None:
        if not (listed := saved_text(token_file).split()):
            raise CollectorError(f"{token_file} holds no token")
        tokens += listed
    return tuple(tokens)


def page_guard(access: Access) -> Middleware:
    """Middleware for a server of pages. The browser asks for the token as a password, with any user name."""

    @web.middleware
    async def guard(
        request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        refusal = None if request.path == HEALTH_PATH else access.refusal(request.headers, serves_pages=True)
        if refusal is None:
            return await handler(request)
        challenge = {"WWW-Authenticate": 'Basic realm="agentdiff"'} if refusal.status == 401 else None
        return web.Response(status=refusal.status, text=refusal.message, headers=challenge)

    return guard


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def with_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _is_local_name(host_header: str) -> bool:
    try:
        name = (urlsplit(f"//{host_header}").hostname or "localhost").rstrip(".")
        if name not in _LOCAL_NAMES and not name.endswith(".localhost"):
            ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
