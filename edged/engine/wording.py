"""Phrases for people: display names, lists and durations."""

from collections.abc import Iterable, Sequence

from edged.config.values import DAY, HOUR, MINUTE

MAX_LISTED_NAME_COUNT = 3


def format_title(name: str) -> str:
    words = name.replace("_", " ")
    return "CO" if words == "co" else words[:1].upper() + words[1:]


def format_list(names: Iterable[str]) -> str:
    """Join `names`, each once, as in "A, B and C" or "A, B and 5 more"."""
    items = list(dict.fromkeys(names))
    if len(items) > MAX_LISTED_NAME_COUNT:
        items[MAX_LISTED_NAME_COUNT - 1 :] = [f"{len(items) - MAX_LISTED_NAME_COUNT + 1} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def format_clause(names: Sequence[str], singular: str, plural: str) -> str:
    return f"{format_list(names)} {singular if len(set(names)) == 1 else plural}"


def format_duration_in_words(seconds: float) -> str:
    units = (("day", DAY), ("hour", HOUR), ("minute", MINUTE))
    unit, size = next(
        ((unit, size) for unit, size in units if seconds >= 2 * size or round(seconds) == size),
        ("second", 1.0),
    )
    count = max(1, round(seconds / size))
    return f"{count} {unit}{'' if count == 1 else 's'}"
