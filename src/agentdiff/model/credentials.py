"""Which variables hold secrets. Standard library only."""

import re

GITHUB_TOKENS = (
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "ACTIONS_RUNTIME_TOKEN",
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
)
"""With one of these, either ref's code could act on the repository."""

_CREDENTIAL = re.compile(
    r"(^|_)TOKEN$|SECRET|PASSW|(^|_)KEY($|_)|APIKEY|CREDENTIAL|AUTH(?!OR(_|$))|COOKIE|JWT|HEADERS"
    r"|(DATABASE|DB|REDIS|MONGO)_UR[LI]|CONNECTION_STRING|_DSN$|_TOKEN_(?!LIMIT|BUDGET)",
    re.IGNORECASE,
)


def is_credential(name: str) -> bool:
    return _CREDENTIAL.search(name) is not None
