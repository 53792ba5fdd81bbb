"""Which API a request belongs to, going by its path."""

from agentdiff.capture.proxy.apis import anthropic, auxiliary, gemini, openai_chat, openai_responses
from agentdiff.capture.proxy.apis.api import Api

_APIS = (openai_chat.API, openai_responses.API, anthropic.API, gemini.API, auxiliary.API)


def api_at(path: str) -> Api | None:
    return next((api for api in _APIS if api.path.search(path)), None)
