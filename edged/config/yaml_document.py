"""Parses YAML into plain data, with the line number of each key.

Every scalar except null stays a string, and the schema converts it, so YAML's implicit typing
cannot alter values such as `on`, `no`, `007` and `12E300`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from edged.config.validation_errors import KeyPath, ValidationIssue

MAX_NESTING_DEPTH = 24
MAX_VALUE_COUNT = 500_000  # with aliases expanded

NULL_SPELLINGS = {"", "~", "null", "Null", "NULL"}
# Treating one of these keys as omitted would silently change which readings are alarms.
_NON_BLANK_KEYS = {("kind",), ("where",), ("alarm_when",), ("clear_when",), ("above",), ("below",)}
MERGE_KEY = "<<"
_NO_BREAK_SPACE = "\xa0"
_MISPLACED_NO_BREAK_SPACE = re.compile(r"(^|[\s:,{\[-])\xa0\s?\S|\S\xa0($|[\s,}\]])")
_Loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader


class YamlParseError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")
        self.issue = ValidationIssue((), message, line=line)


@dataclass
class Document:
    data: Any = None
    problems: list[ValidationIssue] = field(default_factory=list)
    lines: dict[KeyPath, int] = field(default_factory=dict)

    def get_line_number(self, path: KeyPath) -> int | None:
        while path and path not in self.lines:
            path = path[:-1]
        return self.lines.get(path)


def read_document(source: bytes | str) -> Document:
    """Parse `source`. Raises YamlParseError if it is invalid YAML or exceeds a limit."""
    _reject_no_break_spaces(_encode_source(source))
    try:
        return _DocumentBuilder(yaml.parse(source, Loader=_Loader)).build()
    except yaml.MarkedYAMLError as error:
        raise _convert_syntax_error(error, source) from None
    except yaml.reader.ReaderError as error:
        line = _encode_source(source)[: error.position].count(b"\n") + 1
        raise YamlParseError(line, f"{error.reason}; save the file as plain UTF-8 text") from None


def _reject_no_break_spaces(source: bytes) -> None:
    """Reject U+00A0, which is common in pasted text and which YAML does not treat as a space."""
    if _NO_BREAK_SPACE.encode() in source:
        for line_number, line in enumerate(source.splitlines(), 1):
            if _MISPLACED_NO_BREAK_SPACE.search(line.decode(errors="replace").partition("#")[0]):
                raise YamlParseError(
                    line_number, "found a no-break space (U+00A0); use a plain space"
                )


def _encode_source(source: bytes | str) -> bytes:
    return source.encode(errors="replace") if isinstance(source, str) else source


def _convert_syntax_error(error: yaml.MarkedYAMLError, source: bytes | str) -> YamlParseError:
    index = error.problem_mark.line if error.problem_mark else 0
    text = b"".join(_encode_source(source).splitlines()[index : index + 1])
    if b"\t" in text:
        return YamlParseError(index + 1, "YAML does not allow a tab here; indent with spaces")
    context = ""
    if error.context_mark and error.context_mark.line != index:
        context = f" {error.context} from line {error.context_mark.line + 1}"
    return YamlParseError(
        index + 1,
        f"not valid YAML: {error.problem}{context}; check the indentation and brackets, and put "
        "quotes around text that has a colon or starts with a symbol",
    )


class _DocumentBuilder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._document = Document(lines={(): 1})
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._value_count = 0

    def build(self) -> Document:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                line, value = _get_event_line(event), self._read_value(event, ())
                if self._document.data is None:
                    self._document.data = value
                elif value is not None:
                    raise YamlParseError(
                        line, "found a second YAML document; use one file per home"
                    )
        return self._document

    def _read_value(self, event: Any, path: KeyPath) -> Any:
        initial_count = self._value_count
        self._value_count += 1
        if self._value_count > MAX_VALUE_COUNT or len(path) > MAX_NESTING_DEPTH:
            raise YamlParseError(
                _get_event_line(event),
                f"exceeds the limit of {MAX_VALUE_COUNT:,} values, aliases included, "
                f"or {MAX_NESTING_DEPTH} levels of nesting",
            )
        event_type = type(event)
        if event_type is yaml.AliasEvent:
            return self._resolve_alias(event)
        if event.tag and not event.tag.startswith("tag:yaml.org"):
            message = f"'{event.tag}' is a YAML tag, which is not supported; put text in quotes"
            self._document.problems.append(
                ValidationIssue(path, message, line=_get_event_line(event))
            )
        value: Any
        if event_type is yaml.ScalarEvent:
            value = None if event.implicit[0] and event.value in NULL_SPELLINGS else event.value
            if value is None and not event.value and path[2:] in _NON_BLANK_KEYS:
                self._document.problems.append(
                    ValidationIssue(path, "the value is blank; set it or remove the key")
                )
        elif event_type is yaml.SequenceStartEvent:
            value = self._read_sequence(path)
        else:
            value = self._read_mapping(path)
        if event.anchor:
            self._anchors[event.anchor] = value, self._value_count - initial_count
        return value

    def _resolve_alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise YamlParseError(
                _get_event_line(event), f"anchor '&{event.anchor}' is not defined before this alias"
            )
        value, size = self._anchors[event.anchor]
        self._value_count += size
        return value

    def _read_sequence(self, path: KeyPath) -> list[Any]:
        items: list[Any] = []
        while type(event := next(self._events)) is not yaml.SequenceEndEvent:
            item_path = (*path, len(items))
            self._document.lines[item_path] = _get_event_line(event)
            items.append(self._read_value(event, item_path))
        return items

    def _read_mapping(self, path: KeyPath) -> dict[str, Any]:
        items: dict[str, Any] = {}
        lines = self._document.lines
        while type(event := next(self._events)) is not yaml.MappingEndEvent:
            if type(event) is not yaml.ScalarEvent:
                raise YamlParseError(
                    _get_event_line(event), "a key must be a scalar; check the braces"
                )
            key_path = (*path, event.value)
            if event.value in items:
                message = f"duplicate of the key on line {lines[key_path]}; remove or rename one"
                self._document.problems.append(
                    ValidationIssue(key_path, message, line=_get_event_line(event))
                )
            lines[key_path] = _get_event_line(event)
            items[event.value] = self._read_value(next(self._events), key_path)
        if MERGE_KEY in items:
            merged = items.pop(MERGE_KEY)
            for base in merged if isinstance(merged, list) else [merged]:
                if not isinstance(base, dict):
                    raise YamlParseError(
                        lines[(*path, MERGE_KEY)], "'<<' requires an alias of a mapping"
                    )
                items = base | items
        return items


def _get_event_line(event: Any) -> int:
    return int(event.start_mark.line) + 1
