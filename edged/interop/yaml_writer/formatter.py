"""Formats new YAML text in the layout of a home file."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from functools import lru_cache
from io import StringIO
from typing import Any

from ruamel.yaml.emitter import Emitter

from edged.config.validation_errors import KeyPath
from edged.interop.text import replace_unprintable

MAX_LINE_LENGTH = 100
MAX_INLINE_KEY_COUNT = 3

# The comment to write above the key at each path.
Comments = Mapping[KeyPath, str]

# Strings that need no quotes, in flow style either, under YAML 1.1 and 1.2.
_PLAIN_STRING = re.compile(r"[^\W\d][\w./ -]*(?<! )|\d+(\.\d+)?(s|min|h|d|y|%)")
_RESERVED_WORDS = {"true", "false", "null", "yes", "no", "on", "off"}


class PlainScalar(str):
    """A string that is written without quotes."""


def format_document(
    data: Mapping[str, Any], comments: Comments | None = None, header: Sequence[str] = ()
) -> str:
    """Return `data` as YAML, below one comment paragraph for each element of `header`."""
    lines: list[str] = []
    for paragraph in header:
        lines += ["#"] * bool(lines) + _format_comment(paragraph, "")
    needs_blank_line = True
    for key, value in data.items():
        is_section = isinstance(value, dict)
        lines += [""] * (needs_blank_line or is_section)
        lines += format_entry((key,), value, "", comments or {})
        needs_blank_line = is_section
    return "\n".join(lines).lstrip("\n") + "\n"


def format_entry(path: KeyPath, value: Any, indent: str, comments: Comments) -> list[str]:
    """Return the lines of one block entry: a sequence item if `path` ends in an index."""
    lines = _format_comment(comments[path], indent) if path in comments else []
    if isinstance(path[-1], int):
        return [*lines, f"{indent}- {format_inline(value)}"]
    key_line = f"{indent}{format_inline(path[-1])}:"
    if not _requires_block_style(path, value):
        line = f"{key_line} {format_inline(value)}"
        is_splittable = isinstance(value, list) or (isinstance(value, dict) and len(path) <= 2)
        if len(line) <= MAX_LINE_LENGTH or not (is_splittable and value):
            return [*lines, line]
    lines.append(key_line)
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        lines += format_entry((*path, key), item, indent + "  ", comments)
    return lines


def format_inline(value: object) -> str:
    """Return `value` in flow style, on one line."""
    if isinstance(value, dict):
        pairs = (f"{format_inline(key)}: {format_inline(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(format_inline, value)) + "]"
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    text = str(value)
    if isinstance(value, int | float | PlainScalar):
        return text
    is_plain = _PLAIN_STRING.fullmatch(text) and text.lower() not in _RESERVED_WORDS
    return text if is_plain else _quote_string(text)


@lru_cache(maxsize=1024)
def _quote_string(text: str) -> str:
    stream = StringIO()
    Emitter(stream, allow_unicode=text.isprintable()).write_double_quoted(text, split=False)
    return stream.getvalue()


def _requires_block_style(path: KeyPath, value: object) -> bool:
    if isinstance(value, dict) and value and len(path) <= 2:
        return len(path) == 1 or len(value) > MAX_INLINE_KEY_COUNT or "table" in value
    return isinstance(value, list) and bool(value) and path[-1] == "table"


def _format_comment(text: str, indent: str) -> list[str]:
    lines = textwrap.wrap(replace_unprintable(text), MAX_LINE_LENGTH - 4, break_on_hyphens=False)
    return [f"{indent}# {line}" for line in lines]
