"""Replaces each `{name}` in a home's keys and values with the text of a variable."""

import re
from collections.abc import Mapping
from typing import Any

from edged.config.validation_errors import KeyPath, ValidationIssue
from edged.errors import format_suggestion

MAX_VALUE_LENGTH = 200
VARIABLE_NAME_PATTERN = re.compile(r"[^\W\d][\w-]*")
# Braces of JMESPath and JSON enclose a colon or a quote, and those of Jinja are doubled.
REFERENCE_PATTERN = re.compile(rf"(?<!\{{)\{{({VARIABLE_NAME_PATTERN.pattern})\}}")

_DISPLAY_KEYS = frozenset({"name", "room", "unit", "title", "message"})
_TOPIC_KEYS = frozenset({"topic", "availability", "bridge"})
# Elsewhere, such as in an expression, a payload or a URL, no character of a value may be syntax.
_PLAIN_VALUE_PATTERN = re.compile(r"[\w .%-]+")


class VariableSubstitution:
    """A value is inserted once, and is never searched for references or parsed as YAML."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self.issues: list[ValidationIssue] = []
        self.used_names: set[str] = set()
        self._values = values

    def substitute(self, node: Any, path: KeyPath = ()) -> Any:
        """Return a copy of `node`, which is at `path`."""
        if isinstance(node, str):
            return self.substitute_text(node, path) if "{" in node else node
        if isinstance(node, list):
            return [self.substitute(item, (*path, index)) for index, item in enumerate(node)]
        if not isinstance(node, dict):
            return node
        # YAML reads an unquoted `{name}` as a mapping with one blank key.
        name = next(iter(node), None)
        if name in self._values and node == {name: None} and path:
            return self.substitute_text(f"{{{name}}}", path)
        copy = {}
        for key, value in node.items():
            new_key = self.substitute(key, (*path, key)) if "{" in str(key) else key
            if new_key in copy:
                self._report((*path, key), f"'{new_key}' duplicates another key; rename one")
            is_constant = isinstance(value, str) and "{" not in value
            copy[new_key] = value if is_constant else self.substitute(value, (*path, key))
        return copy

    def substitute_text(self, text: str, path: KeyPath) -> str:
        return REFERENCE_PATTERN.sub(lambda match: self._get_value(match[1], path), text)

    def _get_value(self, name: str, path: KeyPath) -> str:
        self.used_names.add(name)
        if (value := self._values.get(name)) is None:
            hint = format_suggestion(name, self._values) if self._values else ""
            message = f"{{{name}}} has no value under `variables`{hint}"
            self.issues.append(ValidationIssue(path, message, is_missing_value=True))
            return name
        key = next((key for key in reversed(path) if isinstance(key, str)), "")
        if key in _TOPIC_KEYS:
            if "+" in value or "#" in value:
                self._report(path, f"{{{name}}} is '{value}', but + and # are wildcards in a topic")
        elif key not in _DISPLAY_KEYS and not _PLAIN_VALUE_PATTERN.fullmatch(value):
            allowed = "letters, digits, spaces and _ . % -"
            self._report(path, f"{{{name}}} is '{value}', but here it may contain only {allowed}")
        return value

    def _report(self, path: KeyPath, message: str) -> None:
        self.issues.append(ValidationIssue(path, message))


def find_variable_error(name: object, value: object) -> str | None:
    """Return what is wrong with the definition of a variable. A blank one is left to a home."""
    if not VARIABLE_NAME_PATTERN.fullmatch(str(name)):
        return "a variable's name must start with a letter, and have only letters, digits, _ or -"
    if isinstance(value, dict | list):
        return "expected a single value; quote text that contains brackets or a colon"
    if value is not None and not 0 < len(str(value).strip()) <= MAX_VALUE_LENGTH:
        return f"expected 1 to {MAX_VALUE_LENGTH} characters"
    return None
