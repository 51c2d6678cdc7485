"""Validation issues in a home file, and the exception that reports them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from edged.errors import InputError

KeyPath = tuple[str | int, ...]

MAX_DISPLAYED_ISSUE_COUNT = 200
_URL_PATTERN = re.compile(r"://[^\s']*")


class ValidationIssue(NamedTuple):
    path: KeyPath
    message: str
    line: int | None = None
    # Reports a missing value, which may be a side effect of removing an invalid key.
    is_missing_value: bool = False
    source: str | None = None  # the file of `line`, for a home that has templates

    @property
    def key(self) -> str:
        parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path)
        return "".join(parts).removeprefix(".")


def _redact_issue(issue: ValidationIssue) -> ValidationIssue:
    """Hide a recipient's URL, which a typing error can move into a key or another key's value."""
    path = [_URL_PATTERN.sub("://...", key) if isinstance(key, str) else key for key in issue.path]
    # In a flow mapping, the rest of an unquoted URL after a comma becomes a key with no value.
    is_unknown_key = issue.message.startswith(("unknown key", "duplicate"))
    if path[:1] == ["recipients"] and is_unknown_key and "did you mean" not in issue.message:
        path[2:] = []
    message = _URL_PATTERN.sub("://...", issue.message)
    if path[:1] == ["recipients"] and path[2:] == ["url"]:  # a password may look like a variable
        message = re.sub(r"\{\w+\}", "a {name} in it", message)
    return issue._replace(path=tuple(path), message=message)


class HomeError(InputError):
    """All the issues in one home file. The message has one line per issue."""

    def __init__(self, source: str, problems: Sequence[ValidationIssue]) -> None:
        self.source = source
        self.problems = sorted(map(_redact_issue, problems), key=lambda issue: issue.line or 0)
        lines = [self._format_issue(issue) for issue in self.problems[:MAX_DISPLAYED_ISSUE_COUNT]]
        if len(problems) > len(lines):
            lines.append(f"{source}: and {len(problems) - len(lines)} more")
        super().__init__("\n".join(lines))

    def _format_issue(self, issue: ValidationIssue) -> str:
        source = issue.source or self.source
        location = f"{source}:{issue.line}" if issue.line else source
        suffix = "" if source == self.source else f" (extended by {self.source})"
        return ": ".join(filter(None, (location, issue.key, issue.message))) + suffix
