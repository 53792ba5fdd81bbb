"""The collector's error vocabulary. Each transport translates it at the edge."""


class CollectorError(Exception):
    """A failure whose message is written for the user: it names the cause and, if there is one, the cure."""


class InvalidInput(CollectorError):
    """The input is wrong, and sending it again would not help."""


class TooLarge(InvalidInput):
    """The input is past a stated limit."""


class Unavailable(CollectorError):
    """The input could not be stored now. Nothing was acknowledged, and a retry may succeed."""


class StoreError(CollectorError):
    """The store cannot be opened or read."""
