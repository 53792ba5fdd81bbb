"""The rules that a user writes, and the order in which they apply."""

import fnmatch
import re
from collections.abc import Callable, Sequence
from functools import partial
from hashlib import sha256

from agentdiff_collector.errors import CollectorError
from agentdiff_collector.records import Record
from agentdiff_collector.redaction.fingerprints import Fingerprinter
from agentdiff_collector.redaction.scrubber import Scrubber
from agentdiff_collector.redaction.secrets import SECRET_KEYS, SECRET_TOKEN_KEY, secret_patterns

_SHORTEST_KEY = 16


class Redaction:
    """Rules are `secrets`, `key:GLOB`, `pattern:REGEX` and `content`. With none, it changes nothing."""

    def __init__(self, rules: Sequence[str] = (), *, fingerprint_key: str = "") -> None:
        self._given = partial(Redaction, list(rules), fingerprint_key=fingerprint_key)
        rules = [part for rule in rules for part in ([rule] if "pattern:" in rule else rule.split(","))]
        keys: list[str] = []
        patterns: list[re.Pattern[str]] = []
        for rule in rules:
            kind, _, argument = rule.partition(":")
            if rule == "secrets":
                keys += [*map(fnmatch.translate, SECRET_KEYS), SECRET_TOKEN_KEY]
                patterns += secret_patterns()
            elif kind == "key" and argument:
                keys.append(fnmatch.translate(argument))
            elif kind == "pattern" and argument:
                patterns.append(_compiled(argument))
            elif rule != "content":
                raise CollectorError(
                    f"--redact: unknown rule '{rule}'. Use secrets, content, key:GLOB or pattern:REGEX."
                )
        self._steps: list[Callable[[list[Record]], None]] = []
        self._scrubber = Scrubber(keys, patterns)
        self._hides_content = "content" in rules
        if keys or patterns:
            self._steps.append(self._scrubber.scrub)
        if "content" in rules:
            fingerprinter = Fingerprinter(_checked(fingerprint_key))
            self._steps.append(fingerprinter.replace_content)
            rules.append(fingerprinter.key_id)
        self.digest = sha256(repr(sorted(rules)).encode()).hexdigest() if rules else ""
        """Two redactions with the same rules have the same digest. It is empty if there are no rules."""

    def __reduce__(self) -> tuple[Callable[[], "Redaction"], tuple[()]]:
        """Another process makes its own from the same rules."""
        return self._given, ()

    def apply(self, records: list[Record]) -> list[Record]:
        """Redact `records` in place, and return them."""
        for step in self._steps:
            step(records)
        return records

    def log(self, text: str) -> str:
        """What may be kept or shown of a process's output. No rule can tell which part of that is content."""
        return "(withheld by --redact content)" if self._hides_content else self._scrubber.scrub_log(text)


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise CollectorError(f"--redact: '{pattern}' is not a regular expression: {error}") from None
    if compiled.match(""):
        raise CollectorError(f"--redact: '{pattern}' matches empty text, and so would match everywhere")
    return compiled


def _checked(key: str) -> str:
    # A key made up for each machine would turn every argument into a change between two CI jobs.
    if len(key.strip()) < _SHORTEST_KEY:
        raise CollectorError(
            f"--redact content needs AGENTDIFF_FINGERPRINT_KEY, a secret of at least {_SHORTEST_KEY} "
            "characters that is the same for all that write to this store. Make one: openssl rand -hex 32"
        )
    return key.strip()
