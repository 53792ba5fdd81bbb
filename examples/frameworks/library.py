"""The job that every example's agent does: the help desk of a lending library."""

MODEL = "gpt-4o-mini"
INSTRUCTIONS = "You work at a library's help desk."
CRITIC_INSTRUCTIONS = "You review books in one line."

# Each is the user's messages in one conversation.
CONVERSATIONS = [
    ["Are Emma and Ulysses on the shelf?"],
    ["Recommend a novel."],
    ["Please renew my loan.", "It is loan L-7."],
]


def find_book(title: str) -> str:
    """Say where a book is.

    Args:
        title: The book's title.
    """
    if title != "Emma":
        raise LookupError(f"{title} is not in the catalogue")
    return "Shelf 12"


def renew_loan(loan: str, days: int) -> str:
    """Renew a loan.

    Args:
        loan: The loan's number.
        days: For how long.
    """
    return f"{loan} is renewed for {days} days"
