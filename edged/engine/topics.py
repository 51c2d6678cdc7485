"""Matching of MQTT topics against topic filters."""

from typing import Generic, TypeVar

Item = TypeVar("Item")

MAX_CACHED_TOPIC_COUNT = 4096
MAX_CACHED_TOPIC_LENGTH = 256


def matches_filter(pattern: str, topic: str) -> bool:
    if topic.startswith("$") and pattern.startswith(("+", "#")):
        return False
    pattern_levels, levels = pattern.split("/"), topic.split("/")
    if pattern_levels[-1] == "#":
        pattern_levels.pop()
        del levels[len(pattern_levels) :]
    return len(pattern_levels) == len(levels) and all(
        expected in ("+", level) for expected, level in zip(pattern_levels, levels, strict=True)
    )


class TopicMap(Generic[Item]):
    """Items by topic filter. The cost of a match is independent of the number of exact filters."""

    def __init__(self) -> None:
        self._items: dict[str, list[Item]] = {}
        # Filters with a wildcard, by the levels before it.
        self._wildcards_by_prefix: dict[str, list[str]] = {}
        self._cache: dict[str, list[Item]] = {}

    @property
    def filters(self) -> list[str]:
        return list(self._items)

    def add(self, pattern: str, item: Item) -> None:
        prefix = pattern.replace("#", "+").partition("+")[0]
        if prefix != pattern and pattern not in self._items:
            self._wildcards_by_prefix.setdefault(prefix, []).append(pattern)
        items = self._items.setdefault(pattern, [])
        if item not in items[-1:]:
            items.append(item)
        self._cache.clear()

    def match(self, topic: str) -> list[Item]:
        """Return each item once, however many of its filters match `topic`."""
        if not self._wildcards_by_prefix:
            return self._items.get(topic, [])
        if (found := self._cache.get(topic)) is None:
            found = self._search(topic)
            if len(self._cache) >= MAX_CACHED_TOPIC_COUNT:
                self._cache.clear()
            if len(topic) <= MAX_CACHED_TOPIC_LENGTH:
                self._cache[topic] = found
        return found

    def _search(self, topic: str) -> list[Item]:
        patterns, prefix = [topic], ""
        for level in [*topic.split("/"), ""]:
            patterns += [
                p for p in self._wildcards_by_prefix.get(prefix, ()) if matches_filter(p, topic)
            ]
            prefix += level + "/"
        return list({id(i): i for p in patterns for i in self._items.get(p, ())}.values())
