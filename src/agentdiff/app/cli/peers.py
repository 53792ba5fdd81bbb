"""Names agentdiff's way to do what a command or flag of a tool that it replaces did."""

from collections.abc import Sequence
from itertools import takewhile

from agentdiff.model.errors import AgentdiffError

# The tool that has it, and what to use here.
_COMMANDS = {
    "record": ("agent-trajectory-diff", "`agentdiff exec -- COMMAND`, or `agentdiff.record(PATH)` in Python"),
    "approve": ("agent-trajectory-diff", "`agentdiff diff CANDIDATE --baseline FILE --update-baseline`"),
    "inspect": ("agentdelta", "`agentdiff ingest FILE`, then `agentdiff show RUN`"),
}
_FLAGS = {
    ("diff", "--pr"): ("agent-trajectory-diff", "`--format markdown`, or the GitHub Action to post it"),
    ("init", "--scenario"): ("agent-trajectory-diff", "a [scenario.NAME] table in agentdiff.toml"),
    ("init", "--runs"): ("agent-trajectory-diff", "`agentdiff run --runs N`"),
    ("init", "--adapter"): ("agent-trajectory-diff", "`agentdiff diff --adapter NAME`"),
    ("init", "--with-approve"): ("agent-trajectory-diff", "`agentdiff accept ID`, and commit its file"),
    ("run", "-c"): ("youBencha", "`agentdiff git-diff --config FILE`"),
    ("run", "--config"): ("youBencha", "`agentdiff git-diff --config FILE`"),
}


def refuse_peer_usage(arguments: Sequence[str]) -> None:
    """Raise an error that says what to use instead, if the command line is one that only a peer accepts."""
    command, *words = list(takewhile(lambda word: word != "--", arguments)) or [""]
    if command in _COMMANDS:
        tool, ours = _COMMANDS[command]
        raise AgentdiffError(f"`{command}` is a command of {tool}. Here, use {ours}.")
    for flag in (word.partition("=")[0] for word in words):
        if (command, flag) in _FLAGS:
            tool, ours = _FLAGS[command, flag]
            raise AgentdiffError(f"{flag} is a flag of {tool}. Here, use {ours}.")


def with_our_flags(arguments: list[str]) -> list[str]:
    """tracediff's `diff BASE CURRENT --json FILE` writes a file, where our `--json` takes no value."""
    if arguments[:1] == ["diff"] and "--json" in arguments[3:-1]:
        at = arguments.index("--json", 3)
        if not any(word.startswith("-") for word in (*arguments[1:3], arguments[at + 1])):
            return [*arguments[:at], "--report-json", *arguments[at + 1 :]]
    return arguments
