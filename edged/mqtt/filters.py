"""Merges overlapping topic filters, because a broker may deliver one copy per matching filter."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

Levels = tuple[str, ...]


class _FilterTrieNode:
    def __init__(self) -> None:
        self.children: dict[str, _FilterTrieNode] = {}
        self.filter: Levels | None = None  # the filter that ends at this node

    def get_or_create(self, levels: Levels) -> "_FilterTrieNode":
        node = self
        for level in levels:
            node = node.children.get(level) or node.children.setdefault(level, _FilterTrieNode())
        return node

    def find_overlaps(self, levels: Levels, depth: int = 0) -> Iterator[Levels]:
        """Yield the filters under this node that match some topic that `levels` matches."""
        level = levels[depth] if depth < len(levels) else None
        if level in (None, "#") and self.filter:
            yield self.filter
        if level in ("+", "#"):
            names = [name for name in self.children if depth or not name.startswith("$")]
        elif level is None:
            names = ["#"]
        else:  # a leading wildcard does not match a topic that starts with $
            names = [level] if depth == 0 and level.startswith("$") else [level, "+", "#"]
        for name in names:
            if child := self.children.get(name):
                if name == "#" or level == "#":
                    yield from child.find_overlaps(("#",) * (depth + 2), depth + 1)
                else:
                    yield from child.find_overlaps(levels, depth + 1)


def _merge_pair(first: Levels, second: Levels) -> Levels:
    levels: list[str] = []
    for first_level, second_level in zip_longest(first, second):
        if "#" in (first_level, second_level):
            return (*levels, "#")
        levels.append(first_level if first_level == second_level else "+")
    return tuple(levels)


def merge_overlapping_filters(filters: Iterable[str]) -> set[str]:
    """Return filters that cover `filters`, such that no topic matches two of them."""
    root = _FilterTrieNode()
    merged: set[Levels] = set()
    for topic_filter in sorted(set(filters)):
        levels = tuple(topic_filter.split("/"))
        while overlaps := set(root.find_overlaps(levels)):
            for overlap in overlaps:
                root.get_or_create(overlap).filter = None
                levels = _merge_pair(levels, overlap)
            merged -= overlaps
        root.get_or_create(levels).filter = levels
        merged.add(levels)
    return {"/".join(levels) for levels in merged}
