"""Errors whose message is written for the user, and the exit status of each."""

from enum import IntEnum


class ExitStatus(IntEnum):
    DONE = 0
    GATE_FAILED = 1
    BAD_INPUT = 2
    CANNOT_COMPARE = 3
    OVER_SPEND = 4
    INTERRUPTED = 130


class AgentdiffError(Exception):
    """Bad usage or bad input. The message names the cause and, if there is one, the cure."""

    exit_status = ExitStatus.BAD_INPUT


class ComparisonError(AgentdiffError):
    """The request was well formed, but the comparison could not be made."""

    exit_status = ExitStatus.CANNOT_COMPARE
