"""Repeats of picked tasks are stored under labels, so that they stay out of their commits' figures."""

SEARCH_LABEL, CHECK_LABEL = "bisect", "bisect-check"


def is_trial(ref: str | None) -> bool:
    """Whether a bisection made the runs of this ref."""
    return (ref or "").startswith((f"{SEARCH_LABEL}@", f"{CHECK_LABEL}@"))
