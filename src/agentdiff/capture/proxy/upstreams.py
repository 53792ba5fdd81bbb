"""Which variables point a client at its provider, and where the proxy sends what arrives through each."""

import base64
import os
import ssl
import urllib.request
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit, urlunsplit

from agentdiff.model.errors import AgentdiffError


class _Variable(NamedTuple):
    name: str
    default: str | None = None
    """The provider's own address. A variable without one is redirected only if the user has set it."""
    fallbacks: tuple[str, ...] = ()
    """Variables that some client reads when this one is unset. Setting this one would hide them."""
    provider: str | None = None
    """The name that prices are listed under, if it is not that of the API's maker."""


_VARIABLES = (
    # OpenAI's SDKs, the Agents SDK, the AI SDK and LiteLLM. LangChain prefers OPENAI_API_BASE if it is set.
    _Variable("OPENAI_BASE_URL", "https://api.openai.com/v1", ("OPENAI_API_BASE",)),
    _Variable("OPENAI_API_BASE", "https://api.openai.com/v1", ("OPENAI_BASE_URL",)),
    # Anthropic's SDKs and the AI SDK. LangChain prefers ANTHROPIC_API_URL, and LiteLLM ANTHROPIC_API_BASE.
    _Variable("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    _Variable("ANTHROPIC_API_URL"),
    _Variable("ANTHROPIC_API_BASE"),
    # Google's SDKs, and LiteLLM, which expects the version in the address.
    _Variable("GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"),
    _Variable("GEMINI_API_BASE", "https://generativelanguage.googleapis.com/v1beta"),
    _Variable("GOOGLE_VERTEX_BASE_URL", provider="gcp.vertex_ai"),
    _Variable("AZURE_OPENAI_ENDPOINT", provider="azure.ai.openai"),
    _Variable("AZURE_API_BASE", provider="azure.ai.openai"),
    _Variable("DEEPSEEK_API_BASE", provider="deepseek"),
    _Variable("GROQ_API_BASE", provider="groq"),
    _Variable("GROQ_BASE_URL", provider="groq"),
    _Variable("HOSTED_VLLM_API_BASE", provider="vllm"),
    _Variable("LITELLM_PROXY_API_BASE"),
    _Variable("MISTRAL_API_BASE", provider="mistral_ai"),
    _Variable("OPENROUTER_API_BASE", provider="openrouter"),
    _Variable("XAI_API_BASE", provider="x_ai"),
)
KEY_VARIABLES = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY")
"""Clients refuse to start without these, even if no request will leave the machine."""

_CERTIFICATE_FILES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


@dataclass(frozen=True, kw_only=True)
class Upstream:
    variable: str
    base: SplitResult
    is_default: bool = False
    """Whether this is the provider's own address, which the client would have chosen by itself."""
    provider: str | None = None
    proxy: str | None = None
    """The user's HTTP proxy for this address."""
    certificates: tuple[str, ...] = ()
    """Files and directories of further certificates to trust."""

    @property
    def origin(self) -> str:
        return f"{self.base.scheme}://{self.base.netloc.rpartition('@')[2]}"

    @property
    def authorization(self) -> str | None:
        """The header that a client would have made of a user and password in the address."""
        if self.base.username is None:
            return None
        login = f"{unquote(self.base.username)}:{unquote(self.base.password or '')}"
        return f"Basic {base64.b64encode(login.encode()).decode()}"

    def address_under(self, prefix: str) -> str:
        """What the agent is given. It keeps the path, since clients look at how the address ends."""
        return prefix + urlunsplit(("", "", self.base.path, self.base.query, ""))

    def path_for(self, path: str) -> str:
        # The AI SDK adds the version only when it recognizes Anthropic's own address.
        if (
            self.is_default
            and self.variable == "ANTHROPIC_BASE_URL"
            and path.startswith(("/messages", "/files"))
        ):
            return f"/v1{path}"
        return path

    def tls(self) -> ssl.SSLContext | bool:
        return _tls(self.certificates) if self.base.scheme == "https" else True


def upstreams_in(env: Mapping[str, str]) -> Iterator[Upstream]:
    """One for each variable that can be redirected. A value that is no HTTP address is left to the client."""
    proxies = {
        name.lower().removesuffix("_proxy"): value
        # Lower case wins, as it does in curl and in Python.
        for name, value in sorted(env.items())
        if name.lower().endswith("_proxy") and value
    }
    certificates = tuple(env[name] for name in (*_CERTIFICATE_FILES, "SSL_CERT_DIR") if env.get(name))
    for variable in _VARIABLES:
        given = next(filter(None, map(env.get, (variable.name, *variable.fallbacks))), None)
        try:
            base = urlsplit((given or variable.default or "").strip())
            host = f"{base.hostname}:{base.port}" if base.port else base.hostname
        except ValueError:
            continue
        if base.scheme not in ("http", "https") or not host:
            continue
        is_direct = urllib.request.proxy_bypass_environment(host, proxies)  # type: ignore[attr-defined]
        proxy = None if is_direct else proxies.get(base.scheme) or proxies.get("all")
        yield Upstream(
            variable=variable.name,
            base=base,
            is_default=base.geturl().rstrip("/") == variable.default,
            provider=variable.provider,
            proxy=proxy and (proxy if "://" in proxy else f"http://{proxy}"),
            certificates=certificates,
        )


@cache
def _tls(certificates: tuple[str, ...]) -> ssl.SSLContext:
    context = ssl.create_default_context()
    for place in certificates:
        try:
            context.load_verify_locations(*((None, place) if os.path.isdir(place) else (place,)))  # noqa: PTH112
        except OSError as error:
            raise AgentdiffError(f"cannot load the certificates in {place}: {error.strerror}") from None
    return context
