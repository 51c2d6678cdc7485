"""Parses YAML into nodes that record their character offsets in the source text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, events

from edged.config.yaml_document import MERGE_KEY, NULL_SPELLINGS

_COLON = re.compile(r"[ \t]*:")


@dataclass
class Node:
    start: int  # includes the anchor
    end: int  # excludes trailing comments and whitespace
    anchor: str | None = None
    alias: str | None = None
    data: Any = None  # as read_document returns it
    is_flow: bool = False
    entries: list["Entry"] = field(default_factory=list)

    @property
    def is_block(self) -> bool:
        return bool(self.entries) and not self.is_flow

    def get_merged_nodes(self) -> list["Node"]:
        """Return the mappings that this mapping's `<<` key refers to, in order of precedence."""
        for entry in self.entries:
            if entry.key == MERGE_KEY:
                is_sequence = isinstance(entry.value.data, list) and not entry.value.alias
                return (
                    [item.value for item in entry.value.entries] if is_sequence else [entry.value]
                )
        return []


@dataclass
class Entry:
    """A pair of a mapping, or an item of a sequence."""

    key: str | int
    start: int
    indicator_end: int  # the offset after the colon or dash
    value: Node


def merge_mappings(bases: list[Any]) -> dict[str, Any]:
    """Return the pairs that `<<: bases` provides. The first base takes precedence."""
    merged: dict[str, Any] = {}
    for base in bases:
        merged = (merge_mappings(base) if isinstance(base, list) else base) | merged
    return merged


class SyntaxTree:
    def __init__(self, text: str) -> None:
        self._text = text
        self._events: Iterator[Any] = YAML(typ="safe", pure=True).parse(text)
        self._anchored_data: dict[str, Any] = {}
        self.unquoted_scalars: set[str] = set()
        nodes = (self._read_node(e) for e in self._events if isinstance(e, events.NodeEvent))
        self.root = next((node for node in nodes if node.data is not None), None)

    def _read_node(self, event: Any) -> Node:
        node = Node(event.start_mark.index, event.end_mark.index)
        if isinstance(event, events.AliasEvent):
            node.alias, node.data = event.anchor, self._anchored_data[event.anchor]
            return node
        if isinstance(event, events.ScalarEvent):
            node.end = node.start + len(self._text[node.start : node.end].rstrip())
            if not (event.implicit[0] and event.value in NULL_SPELLINGS):
                node.data = event.value
                if not event.style:
                    self.unquoted_scalars.add(event.value)
        else:
            self._read_collection(node, event)
        if event.anchor:
            node.anchor = event.anchor
            self._anchored_data[event.anchor] = node.data
        return node

    def _read_collection(self, node: Node, start_event: Any) -> None:
        is_mapping = isinstance(start_event, events.MappingStartEvent)
        node.is_flow = bool(start_event.flow_style)
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            start = event.start_mark.index
            if is_mapping:
                colon = _COLON.match(self._text, event.end_mark.index)
                indicator_end = colon.end() if colon else event.end_mark.index
                entry = Entry(
                    event.value, start, indicator_end, self._read_node(next(self._events))
                )
            elif node.is_flow:
                entry = Entry(len(node.entries), start, start, self._read_node(event))
            else:
                dash = self._text.rindex("-", 0, start)
                entry = Entry(len(node.entries), dash, dash + 1, self._read_node(event))
            if entry.value.start == entry.value.end:
                # The parser reports an omitted value at the position of the next token.
                entry.value.start = entry.value.end = entry.indicator_end
            node.entries.append(entry)
        node.end = event.end_mark.index if node.is_flow else node.entries[-1].value.end
        if is_mapping:
            inherited = merge_mappings([base.data for base in node.get_merged_nodes()])
            pairs = {str(entry.key): entry.value.data for entry in node.entries}
            pairs.pop(MERGE_KEY, None)
            node.data = inherited | pairs
        else:
            node.data = [entry.value.data for entry in node.entries]
