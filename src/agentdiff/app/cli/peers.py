"""Names agentdiff's way to do what a command or flag of a tool that it replaces did."""

from collections.abc import Sequence
from itertools import pairwise, takewhile

from agentdiff.model.errors import AgentdiffError

# For each tool: a command, or a command and a flag, and what to use here.
_INSTEAD = {
    "agent-trajectory-diff": {
        "record": "`agentdiff exec -- COMMAND`, or `agentdiff.record(PATH)` in Python",
        "approve": "`agentdiff diff CANDIDATE --baseline FILE --update-baseline`",
        "sessions": "`agentdiff exec -- COMMAND` to record sessions, and `agentdiff runs` to list them",
        "diff --pr": "`--format markdown`, or the GitHub Action to post it",
        "diff --baseline-config": "`--config FILE`, with a copy of the base branch's settings",
        "init --scenario": "a [scenario.NAME] table in agentdiff.toml",
        "init --runs": "`agentdiff run --runs N`",
        "init -n": "`agentdiff run --runs N`",
        "init --adapter": "`agentdiff diff --adapter NAME`",
        "init --force": "`agentdiff init` after removing the files that it should write again",
        "init --with-approve": "`agentdiff accept ID`, and commit the file that it writes",
    },
    "agentdelta": {
        "inspect": "`agentdiff diff FILE FILE --show-matches`",
        **{
            f"score --{name}-threshold": "`agentdiff diff A B --fail-on-regression --max-divergence X`"
            for name in ("pass", "warn", "fork", "match")
        },
    },
    "diff0": {
        f"{command} {flag}": ours
        for command in ("run", "estimate")
        for flag, ours in (
            ("--no-color", "the variable NO_COLOR=1"),
            ("--install-mode safe", "`--install-mode scripts-off`"),
            ("--install-mode trusted", "`--install-mode scripts-on`"),
        )
    },
    "youBencha": dict.fromkeys(("run -c", "run --config"), "`agentdiff git-diff --config FILE`"),
}


def refuse_peer_usage(arguments: Sequence[str]) -> None:
    """Raise an error that says what to use instead, if the command line is one that only a peer accepts."""
    own = takewhile(lambda word: word != "--", arguments)
    command, *words = [part for word in own for part in word.split("=", word.startswith("--"))] or [""]
    usages = [command, *(f"{command} {word}" for word in (*words, *map(" ".join, pairwise(words))))]
    for tool, instead in _INSTEAD.items():
        for usage in filter(instead.__contains__, usages):
            raise AgentdiffError(f"`{usage}` belongs to {tool}. Here, use {instead[usage]}.")


def with_our_flags(arguments: list[str]) -> list[str]:
    """tracediff's `diff BASE CURRENT --json FILE` writes a file, where our `--json` takes no value."""
    if arguments[:1] == ["diff"] and "--json" in arguments[3:-1]:
        at = arguments.index("--json", 3)
        if not any(word.startswith("-") for word in (*arguments[1:3], arguments[at + 1])):
            return [*arguments[:at], "--report-json", *arguments[at + 1 :]]
    return arguments
