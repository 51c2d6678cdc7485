"""The exception for invalid user input."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache

MAX_LISTED_CHOICES = 24
# A comparison is slow, and one file can hold hundreds of errors among thousands of names.
MAX_COMPARED_CHOICES = 64
_NEIGHBOR_COUNT = 4


class InputError(ValueError):
    """User input is invalid. The message names the cause and how to correct it."""


def format_suggestion(word: str, choices: Iterable[str]) -> str:
    """Return the suffix of an error about unknown `word`: the closest match, or the choices."""
    from difflib import get_close_matches

    names = tuple(dict.fromkeys(choices))
    candidates = {name.casefold(): name for name in _select_candidates(word.casefold(), names)}
    if matches := get_close_matches(word.casefold(), candidates, n=1):
        return f"; did you mean '{candidates[matches[0]]}'?"
    if not names:
        return "; there are none"
    suffix = ", ..." if len(names) > MAX_LISTED_CHOICES else ""
    return f"; choose from {', '.join(names[:MAX_LISTED_CHOICES])}{suffix}"


def _select_candidates(word: str, names: tuple[str, ...]) -> Iterable[str]:
    """Return `names`, or if they are many, those with the longest common prefix or suffix."""
    if len(names) <= MAX_COMPARED_CHOICES:
        return names
    candidates = []
    for step in (1, -1):
        entries = _sort_names(names, step)
        index = bisect_left(entries, (word[::step],))
        start = max(0, index - _NEIGHBOR_COUNT)
        candidates += [name for _, name in entries[start : index + _NEIGHBOR_COUNT]]
    return candidates


@lru_cache(maxsize=4)
def _sort_names(names: tuple[str, ...], step: int) -> list[tuple[str, str]]:
    return sorted((name.casefold()[::step], name) for name in names)
