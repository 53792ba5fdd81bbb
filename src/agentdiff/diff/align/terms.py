"""Splits a text into the terms that carry its meaning: words, and facts that no rewording changes."""

import re
import unicodedata
from collections import Counter
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from agentdiff_collector.masks import is_generated

_TOKEN = re.compile(r"(?:(?<![\w.])[-/]|(?<![\w.])\.(?=\d))?\w+(?:(?:[-+./@'’:]|(?<=\d),(?=\d))\w+)*")
_NUMBER = re.compile(r"(?:^-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|^(?=\.\d))(?:\.\d+)?")
_IDENTIFIER = re.compile(r"[/@_]|\w\w\.\w\w")
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_SUFFIX = re.compile(r"(?<=\w{3})(?:ings?|ed|ies|es|ly|(?<!s)s|e|y)$")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FILLERS = _words(
    "a about again ahead all alright also am an and any are as at be been being but by can could did do "
    "does first for from go going had has have he her here him his how i i'd i'll i'm i've if in into is "
    "it it's its just kindly let let's like may me might must my need next now of ok okay on or our "
    "please really she should so some sure than that that's the their them then there these they this "
    "those to up us very want was we we'll well were what when which who will with would you you'll "
    "you're your "
)
_NEGATIONS = _words("cannot neither never no none nor not nothing unable without")
# Agents say what they are about to do with a few verbs that all mean "find out".
_FINDING_OUT = _words("check consult fetch find get look lookup query retrieve search see verify")


class Terms(NamedTuple):
    words: frozenset[str]
    """Stems, without filler. Every fact and name is one of them too."""
    facts: tuple[str, ...]
    """Numbers, paths, addresses and names of code, in order."""
    names: frozenset[str]
    """Stems of the words that have a capital in mid-sentence."""
    negated: bool


@lru_cache(maxsize=1 << 13)
def terms_of(text: str) -> Terms:
    words: list[str] = []
    facts: list[str] = []
    names: list[str] = []
    mid_sentence = False
    for piece in text.split():
        own_words, own_facts, capital, continues = _read_piece(piece)
        words += own_words
        facts += own_facts
        if capital and mid_sentence:
            names += own_words
        mid_sentence = continues
    return Terms(frozenset(words), tuple(facts), frozenset(names), negated="not" in words)


def facts_conflict(a: Terms, b: Terms) -> bool:
    """Whether one text gives a fact where the other gives another. To merely add one is no conflict."""
    if a.facts == b.facts:
        return False
    counted_a, counted_b = Counter(a.facts), Counter(b.facts)
    return bool(counted_a - counted_b and counted_b - counted_a)


@lru_cache(maxsize=1 << 16)
def _read_piece(piece: str) -> tuple[list[str], list[str], bool, bool]:
    """Read the text between two spaces.

    Return its words, its facts, whether it begins with a capital, and whether the sentence goes on after it.
    """
    words: list[str] = []
    facts: list[str] = []
    for token in _TOKEN.findall(piece):
        own_words, own_facts = _read(token)
        words += own_words
        facts += own_facts
    return words, facts, piece[0].isupper(), piece[-1].isalnum() or piece[-1] == ","


def _read(token: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A token's words, and those of them that are facts."""
    if is_generated(token):
        return (), ()
    token = unicodedata.normalize("NFKC", token).casefold().replace("’", "'")
    if token in _FILLERS:
        return (), ()
    if token in _NEGATIONS or token.endswith("n't"):
        return ("not",), ()
    numbers = tuple(
        str(Decimal(found.replace(",", "")).normalize()) for found in _NUMBER.findall(token) if found
    )
    if _UNSPACED_SCRIPT.search(token):
        return (*(token[at : at + 2] for at in range(max(len(token) - 1, 1))), *numbers), numbers
    if _IDENTIFIER.search(_NUMBER.sub("", token)) or (numbers and token[0].isalpha()):
        return (token,), (token,)
    if numbers:
        return numbers, numbers
    return tuple(_stem(part) for part in token.removesuffix("'s").split("-") if part), ()


def _stem(word: str) -> str:
    stem = _SUFFIX.sub("", word)
    return "find" if word in _FINDING_OUT or stem in _FINDING_OUT else stem
