"""Edits YAML text in place, so that every character outside a changed value is preserved.

ruamel.yaml's round-trip dump normalizes indentation, spacing and line breaks. The editor therefore
takes only source offsets from the parser, and splices the changes into the original text.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ruamel.yaml.error import YAMLError

from edged.config.validation_errors import KeyPath
from edged.config.yaml_document import MERGE_KEY, YamlParseError, read_document
from edged.errors import InputError
from edged.interop.yaml_writer.formatter import (
    MAX_LINE_LENGTH,
    Comments,
    PlainScalar,
    format_document,
    format_entry,
    format_inline,
)
from edged.interop.yaml_writer.syntax_tree import Entry, Node, SyntaxTree, merge_mappings

_FLOW_SAFE_SCALAR = re.compile(r"-?[\w.][\w.+%-]*")
_BYTE_ORDER_MARK = "\ufeff"

# New (key or index, value) pairs, by the index of the retained entry that they follow; -1 is none.
_Additions = dict[int, list[tuple[str | int, Any]]]


class _Splice(NamedTuple):
    start: int
    end: int
    replacement: str


def update_document(
    text: str,
    data: Mapping[str, Any],
    comments: Comments | None = None,
    *,
    insert_only: bool = False,
) -> str:
    """Return `text`, edited so that it contains `data`.

    `data` is normally a modified copy of `read_document(text).data`. A new key is written after
    the key that precedes it in `data`, below its comment in `comments`. A change to an anchored
    value does not propagate: an alias that no longer matches `data` is expanded.

    Raises InputError if the result does not read back as `data`, or if `insert_only` is set and
    the edit would delete a character.
    """
    line_ending = next((ending for ending in ("\r\n", "\n", "\r") if ending in text), "\n")
    prefix = _BYTE_ORDER_MARK if text.startswith(_BYTE_ORDER_MARK) else ""
    # The extra newline lets the first line be handled like any other.
    source = "\n" + text.removeprefix(prefix).replace(line_ending, "\n")
    try:
        if _is_equal(read_document(text).data, data):
            return text
        edited = _Editor(source, comments or {}, insert_only).apply_changes(dict(data))
    except (YamlParseError, YAMLError) as error:
        raise InputError(f"cannot edit the YAML text: {error}") from None
    with suppress(YamlParseError):
        if _is_equal(read_document(edited).data, data):
            return prefix + edited.removeprefix("\n").replace("\n", line_ending)
    raise InputError(
        "cannot edit the YAML text without changing other values; "
        "write the affected entries as plain `key: value` lines, without aliases"
    )


def _is_equal(parsed: Any, value: Any) -> bool:
    """Whether `parsed`, whose scalars may be strings, represents `value`."""
    if isinstance(value, Mapping):
        return (
            isinstance(parsed, dict)
            and parsed.keys() == value.keys()
            and all(_is_equal(parsed[key], item) for key, item in value.items())
        )
    if isinstance(value, list | tuple):
        is_same_length = isinstance(parsed, list | tuple) and len(parsed) == len(value)
        return is_same_length and all(map(_is_equal, parsed, value))
    if isinstance(parsed, str) and isinstance(value, bool):
        return parsed.lower() == str(value).lower()
    if isinstance(parsed, str) and isinstance(value, int | float):
        with suppress(ValueError):
            return float(parsed) == value
    return bool(parsed == value)


class _Editor:
    def __init__(self, text: str, comments: Comments, insert_only: bool) -> None:
        self._text = text
        self._tree = SyntaxTree(text)
        self._comments = comments
        self._insert_only = insert_only
        self._splices: list[_Splice] = []
        # The value after editing of each anchor that has been visited and is retained.
        self._anchored_values: dict[str, Any] = {}

    def apply_changes(self, data: dict[str, Any]) -> str:
        root = self._tree.root
        if root is None:
            return self._text.removesuffix("\n") + "\n" + format_document(data, self._comments)
        if not self._update_in_place(root, data, ()):
            self._splice(root.start, root.end, self._format_inline(data))
        pieces, offset = [], 0
        # The sort is stable, so at one offset a child's insertion precedes its parent's.
        for splice in sorted(self._splices, key=lambda splice: (splice.start, splice.end)):
            pieces += [self._text[offset : splice.start], splice.replacement]
            offset = splice.end
        return "".join([*pieces, self._text[offset:]])

    def _update_in_place(self, node: Node, value: Any, path: KeyPath) -> bool:
        """Edit `node` to represent `value`. Return False if it must be replaced instead."""
        if node.alias:
            anchored = self._anchored_values
            return node.alias in anchored and _is_equal(anchored[node.alias], value)
        if node.is_block and not value:
            return False
        if isinstance(node.data, dict) and isinstance(value, dict):
            self._update_mapping(node, value, path)
        elif isinstance(node.data, list) and isinstance(value, list | tuple):
            self._update_sequence(node, list(value), path)
        elif not _is_equal(node.data, value):
            return False
        if node.anchor:
            self._anchored_values[node.anchor] = value
        return True

    def _update_mapping(self, node: Node, mapping: dict[str, Any], path: KeyPath) -> None:
        indices = {entry.key: index for index, entry in enumerate(node.entries)}
        inherited = self._resolve_merge(node, mapping, path)
        retained = {indices[MERGE_KEY]} if inherited else set()
        additions: _Additions = {}
        previous_index = -1
        for key, value in mapping.items():
            if key in indices:
                previous_index = indices[key]
                retained.add(previous_index)
            elif key in inherited and _is_equal(inherited[key], value):
                previous_index = max(previous_index, indices[MERGE_KEY])
            else:
                index = max(previous_index, indices[MERGE_KEY]) if inherited else previous_index
                additions.setdefault(index, []).append((key, value))
        for entry in node.entries:
            if entry.key in mapping:
                self._update_entry(node, entry, mapping[str(entry.key)], path)
        self._add_and_remove(node, retained, additions, path)

    def _resolve_merge(self, node: Node, mapping: dict[str, Any], path: KeyPath) -> dict[str, Any]:
        """Return the pairs that the `<<` key provides after editing; none if it must be removed."""
        bases = node.get_merged_nodes()
        values = [self._anchored_values.get(b.alias) if b.alias else b.data for b in bases]
        if None in values or not (inherited := merge_mappings(values)).keys() <= mapping.keys():
            return {}
        for base in bases:
            if not base.alias:
                self._update_in_place(base, base.data, path)
        return inherited

    def _update_sequence(self, node: Node, items: list[Any], path: KeyPath) -> None:
        """Pair the items of the common suffix from the end, and the others from the start."""
        old_count, new_count = len(node.entries), len(items)
        while min(old_count, new_count) and _is_equal(
            node.data[old_count - 1], items[new_count - 1]
        ):
            old_count, new_count = old_count - 1, new_count - 1
        paired_count = min(old_count, new_count)
        retained = [*range(paired_count), *range(old_count, len(node.entries))]
        for index, item in zip(retained, items[:paired_count] + items[new_count:], strict=True):
            self._update_entry(node, node.entries[index], item, path)
        additions: _Additions = {}
        for index in range(paired_count, new_count):
            additions.setdefault(paired_count - 1, []).append((index, items[index]))
        self._add_and_remove(node, set(retained), additions, path)

    def _update_entry(self, parent: Node, entry: Entry, value: Any, parent_path: KeyPath) -> None:
        node, path = entry.value, (*parent_path, entry.key)
        is_block_pair = parent.is_block and isinstance(entry.key, str)
        must_split = is_block_pair and self._exceeds_line_length(entry, value)
        if not must_split and self._update_in_place(node, value, path):
            return
        if self._is_wrappable(node, value):
            self._insert(node.start, "[")
            self._insert(node.end, ", " + self._format_inline(value[1:])[1:])
            return
        lines = self._format_entry(entry, path, value, is_new=False) if is_block_pair else []
        if len(lines) > 1:
            self._splice(entry.indicator_end, node.end, "")
            self._insert(self._find_line_end(node.end), "\n" + "\n".join(lines[1:]))
        elif node.is_block or node.start == node.end:
            self._splice(entry.indicator_end, node.end, " " + self._format_inline(value))
        else:
            self._splice(node.start, node.end, self._format_inline(value))

    def _exceeds_line_length(self, entry: Entry, value: Any) -> bool:
        """Whether a one-line mapping gains keys and then no longer fits on its line."""
        node = entry.value
        return (
            not (self._insert_only or node.anchor)
            and node.is_flow
            and isinstance(node.data, dict)
            and isinstance(value, dict)
            and not value.keys() <= node.data.keys()
            and "\n" not in self._text[node.start : node.end]
            and len(self._get_indent(node.start) + self._format_inline(value)) > MAX_LINE_LENGTH
        )

    def _is_wrappable(self, node: Node, value: Any) -> bool:
        """Whether `value` is a longer list that starts with the inline value of `node`."""
        is_word = isinstance(node.data, str) and bool(_FLOW_SAFE_SCALAR.fullmatch(node.data))
        return (
            (node.is_flow or is_word)
            and isinstance(value, list)
            and len(value) > 1
            and _is_equal(node.data, value[0])
            and self._update_in_place(node, value[0], ())
        )

    def _add_and_remove(
        self, node: Node, retained: set[int], additions: _Additions, path: KeyPath
    ) -> None:
        first_retained = min(retained, default=len(node.entries))
        for index, pairs in additions.items():
            if node.is_flow:
                self._add_flow_entries(node, index, first_retained, pairs)
            else:
                self._add_block_entries(node, index, first_retained, pairs, path)
        for index, entry in enumerate(node.entries):
            if index in retained:
                continue
            if node.is_block:
                self._remove_block_entry(entry)
            elif index > first_retained:
                self._splice(node.entries[index - 1].value.end, entry.value.end, "")
            elif index + 1 < len(node.entries):
                self._splice(entry.start, node.entries[index + 1].start, "")
            else:
                self._splice(entry.start, node.end - 1, "")

    def _add_flow_entries(
        self, node: Node, index: int, first_retained: int, pairs: list[tuple[str | int, Any]]
    ) -> None:
        collection = dict(pairs) if isinstance(node.data, dict) else [item for _, item in pairs]
        text = self._format_inline(collection)[1:-1]
        if index >= 0:
            self._insert(node.entries[index].value.end, f", {text}")
        elif first_retained < len(node.entries):
            self._insert(node.entries[first_retained].start, f"{text}, ")
        else:
            self._insert(node.end - 1, text)

    def _add_block_entries(
        self,
        node: Node,
        index: int,
        first_retained: int,
        pairs: list[tuple[str | int, Any]],
        path: KeyPath,
    ) -> None:
        indent = self._get_indent(node.entries[0].start)
        lines: list[str] = []
        for key, value in pairs:
            lines += [""] * (not path and isinstance(value, dict))
            lines += self._format_entry(node.entries[0], (*path, key), value, is_new=True)
        text = "\n".join(lines)
        if index < 0 and first_retained < len(node.entries):
            self._insert(node.entries[first_retained].start, f"{text.lstrip()}\n{indent}")
            return
        # Comment lines that are indented deeper than the key belong to the preceding entry.
        nested_comments = re.compile(rf"[^\n]*(\n{indent} +#[^\n]*)*")
        match = nested_comments.match(self._text, node.entries[index].value.end)
        assert match
        self._insert(match.end(), "\n" + text)

    def _remove_block_entry(self, entry: Entry) -> None:
        """Remove the lines of `entry`, except for a comment that follows its value."""
        previous_line_end = self._text.rindex("\n", 0, entry.start)
        line_end = self._find_line_end(entry.value.end)
        comment = self._text[entry.value.end : line_end].lstrip()
        shares_line = bool(comment or self._text[previous_line_end : entry.start].strip())
        self._splice(entry.start if shares_line else previous_line_end, line_end - len(comment), "")

    def _format_entry(self, sibling: Entry, path: KeyPath, value: Any, is_new: bool) -> list[str]:
        comments = self._comments
        if not is_new and path in comments:
            comments = {key: comment for key, comment in comments.items() if key != path}
        indent = self._get_indent(sibling.start)
        return format_entry(path, self._mark_plain_scalars(value), indent, comments)

    def _format_inline(self, value: Any) -> str:
        return format_inline(self._mark_plain_scalars(value))

    def _mark_plain_scalars(self, value: Any) -> Any:
        """Keep a string such as "0.9" unquoted if the source text has it unquoted."""
        if isinstance(value, dict):
            return {key: self._mark_plain_scalars(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._mark_plain_scalars(item) for item in value]
        is_plain = value in self._tree.unquoted_scalars and _FLOW_SAFE_SCALAR.fullmatch(value)
        return PlainScalar(value) if is_plain else value

    def _get_indent(self, offset: int) -> str:
        return " " * (offset - self._text.rindex("\n", 0, offset) - 1)

    def _find_line_end(self, offset: int) -> int:
        line_end = self._text.find("\n", offset)
        return len(self._text) if line_end < 0 else line_end

    def _insert(self, offset: int, text: str) -> None:
        self._splice(offset, offset, text)

    def _splice(self, start: int, end: int, replacement: str) -> None:
        if self._insert_only and start < end:
            line_number = self._text.count("\n", 0, end)
            raise InputError(
                f"line {line_number}: cannot add to {self._text[start:end].strip()[:40]!r} without "
                "rewriting it; replace an alias with its value, and write `event` as a list"
            )
        self._splices.append(_Splice(start, end, replacement))
