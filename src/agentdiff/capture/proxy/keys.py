"""Keeps the provider's key out of all that is stored.

Headers and addresses are never stored. But an error may quote the key, and so may a tool's result.
"""

from collections.abc import Iterable, Mapping

from agentdiff.model.credentials import is_credential

# A local server takes any word for a key, such as "none" or "ollama", and that word may occur in a prompt.
_SHORTEST_KEY = 10


def keys_in(*places: Mapping[str, str]) -> list[str]:
    """The credentials among a request's headers and query parameters, without a scheme such as `Bearer`."""
    values = (
        value for place in places for name, value in place.items() if is_credential(name.replace("-", "_"))
    )
    return [key for value in values if len(key := value.rpartition(" ")[2]) >= _SHORTEST_KEY]


def without_keys(text: str, keys: Iterable[str]) -> str:
    for key in keys:
        text = text.replace(key, "[REDACTED]")
    return text
