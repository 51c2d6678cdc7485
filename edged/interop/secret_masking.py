"""Replaces the secrets in a home file's text with placeholders, and restores them after an edit.

A secret is a recipient's `url`, a panel's code hash, or any other URL,
in a comment too. A placeholder can be kept or deleted, but not moved to where it would be shown.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ruamel.yaml.error import YAMLError

from edged.config.validation_errors import KeyPath
from edged.config.yaml_document import YamlParseError, read_document
from edged.errors import InputError
from edged.interop.yaml_writer.syntax_tree import Node, SyntaxTree

_PLACEHOLDER_PATTERN = re.compile(r"hidden://(\d{1,6})\b")
_SECRET_PATTERN = re.compile(
    r"""\b[a-z][a-z0-9+]{0,30}://(?:\S*[^\s"',}\]])|\bscrypt-[0-9a-f-]+""", re.IGNORECASE
)
_SCALAR_PREFIX_PATTERN = re.compile(r"(?:[&!]\S*\s+)*")  # an anchor or a tag


class MaskedText(NamedTuple):
    text: str
    secrets: list[str]  # hidden://1 stands for the first


def mask_secrets(text: str) -> MaskedText:
    spans = [*_find_url_spans(text), *(match.span() for match in _SECRET_PATTERN.finditer(text))]
    parts, secrets, position = [], [], 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= position:
            secrets.append(text[start:end])
            parts += [text[position:start], f"hidden://{len(secrets)}"]
            position = end
    return MaskedText("".join([*parts, text[position:]]), secrets)


def restore_secrets(edited: str, original: str) -> str:
    """Return `edited` with the secrets of `original`. Raises YamlParseError or InputError."""
    masked = mask_secrets(original)
    permitted: set[tuple[KeyPath, str]] = set()
    with suppress(YamlParseError):
        permitted = set(_find_placeholder_values(read_document(masked.text).data))
    for path, value in _find_placeholder_values(read_document(edited).data):
        is_secret_key = path[::2] in (("recipients", "url"), ("context", "code_hash"))
        if (path, value) not in permitted and not (
            is_secret_key and len(path) == 3 and _PLACEHOLDER_PATTERN.fullmatch(value)
        ):
            raise InputError(
                f"{'.'.join(map(str, path))}: a hidden:// placeholder cannot be changed or moved "
                "here; keep it as it was, or replace all of it"
            )

    def get_secret(match: re.Match[str]) -> str:
        if not 1 <= int(match[1]) <= len(masked.secrets):
            raise InputError(f"{match[0]} stands for nothing in this file; write the value itself")
        return masked.secrets[int(match[1]) - 1]

    restored = _PLACEHOLDER_PATTERN.sub(get_secret, edited)
    if mask_secrets(restored).text != mask_secrets(edited).text:
        raise InputError("this edit would reveal a hidden value; delete its placeholder instead")
    return restored


def _find_url_spans(text: str) -> list[tuple[int, int]]:
    """Find the values of `url` keys, which may hold spaces or escapes, or span several lines."""
    if "url" not in text:
        return []
    try:
        read_document(text)  # enforces the limits of size and nesting
        root = SyntaxTree(text).root
    except (YamlParseError, YAMLError):
        return [match.span(1) for match in re.finditer(r"\burl:[ \t]*(\S[^\r\n]*)", text)]
    nodes = list(_iterate_nodes(root, "")) if root else []
    anchors = {node.alias for key, node in nodes if key == "url" and node.alias}
    spans = []
    for key, node in nodes:
        if (key == "url" or node.anchor in anchors) and node.data and not node.alias:
            prefix = _SCALAR_PREFIX_PATTERN.match(text, node.start)
            start, end = prefix.end() if prefix else node.start, node.end
            source = text[start:end].rstrip()
            spans.append((start, start + len(source)))
    return spans


def _iterate_nodes(node: Node, key: str | int) -> Iterator[tuple[str | int, Node]]:
    yield key, node
    for entry in node.entries:
        yield from _iterate_nodes(entry.value, entry.key)


def _find_placeholder_values(data: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(data, str) and _PLACEHOLDER_PATTERN.search(data):
        yield path, data
    elif isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _find_placeholder_values(key, (*path, key, "its name"))
            yield from _find_placeholder_values(value, (*path, key))
