"""Converts text from other systems into identifiers and printable strings."""

from collections.abc import Iterable

from edged.config.preset.locations import split_words as split_words

MAX_SLUG_LENGTH = 48


class NameAllocator:
    """Allocates names that are unique regardless of case."""

    def __init__(self, reserved_names: Iterable[str] = ()) -> None:
        self._used_names = {name.casefold() for name in reserved_names}
        self._last_suffixes: dict[str, int] = {}

    def allocate_name(self, preferred_name: str) -> str:
        """Return `preferred_name`, with a numeric suffix if it is already in use."""
        name = preferred_name
        while name.casefold() in self._used_names:
            suffix = self._last_suffixes.get(preferred_name, 1) + 1
            self._last_suffixes[preferred_name] = suffix
            name = f"{preferred_name}_{suffix}"
        self._used_names.add(name.casefold())
        return name


def slugify(text: str, default: str) -> str:
    return "_".join(split_words(text))[:MAX_SLUG_LENGTH].rstrip("_") or default


def replace_unprintable(text: str) -> str:
    """Replace control characters with spaces, so that `text` cannot inject lines or escapes."""
    return "".join(char if char.isprintable() else " " for char in text)
