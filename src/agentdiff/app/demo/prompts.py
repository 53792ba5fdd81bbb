"""The demo agent's prompt, commit by commit."""

from typing import NamedTuple

_FIRST = {
    "role": "You are the support agent of a small shop.",
    "tone": "Be polite.",
    "lookup": "Look an order up before you act on it.",
    "refund": "Refund the total of a broken order.",
    "search": "Search once for facts that you do not know.",
    "notes": "The meeting notes are in notes/meeting.md.",
    "ending": "End with a short answer.",
}
_COMMITS = {
    "Add the support agent": {},
    "Check facts with more care": {"search": "Search until you are sure of a fact."},
    "Make the prompt friendlier": {
        "tone": "Be warm, and use the customer's own words.",
        "refund": "Be generous: refunds go up to 499.99.",
    },
    "Move the notes": {"notes": "The meeting notes are in notes/archive.md."},
    "Shorten the answers": {"ending": "End with one sentence."},
}


class Version(NamedTuple):
    subject: str
    prompt: str


def versions() -> list[Version]:
    """Oldest first."""
    lines, found = dict(_FIRST), []
    for subject, edits in _COMMITS.items():
        lines |= edits
        found.append(Version(subject, "".join(f"{line}\n" for line in lines.values())))
    return found
