"""The text that `learn` and `suggest` both print."""

from collections.abc import Iterator
from textwrap import fill
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from edged.analysis.learning.pending_changes import ConfigChange
    from edged.analysis.suggestions.suggestion import Suggestion

LINE_WIDTH = 100


def format_paragraph(text: str, indent: str = "") -> str:
    return fill(text, LINE_WIDTH, initial_indent=indent, subsequent_indent=indent)


def format_suggestion_text(
    suggestion: "Suggestion", list_regressions: bool = True
) -> Iterator[str]:
    yield suggestion.title
    for text in filter(None, (suggestion.evidence, suggestion.price, suggestion.advice)):
        yield format_paragraph(text, "  ")
    if suggestion.regressions and list_regressions:
        yield "  These would alert later, or never:"
        yield from (f"    {case.describe()}" for case in suggestion.regressions)


def format_change(change: "ConfigChange", omitted_key_count: int = 0) -> str:
    key = ".".join(map(str, change.path[omitted_key_count:]))
    if key == "when" and change.before is None:
        return "when: a prior for each time of day"
    before = (
        ""
        if change.before is None and not omitted_key_count
        else f"{_format_value(change.before)} -> "
    )
    text = f"{key}: {before}{_format_value(change.after)}"
    return (
        f"{text} (95%: {change.interval[0]} to {change.interval[1]})" if change.interval else text
    )


def _format_value(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_format_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_format_value, value))}]"
    return "none" if value is None else str(value).lower() if type(value) is bool else str(value)
