"""ANSI styles for lines of terminal output."""

import os
import sys
from typing import Literal, NamedTuple

Tone = Literal["plain", "title", "calm", "warning", "alert"]

_SGR_CODES = {"title": "1", "calm": "32", "warning": "33", "alert": "1;31"}


class Line(NamedTuple):
    tone: Tone
    text: str


def is_colour_enabled() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def apply_style(tone: Tone, text: str) -> str:
    return (
        f"\x1b[{_SGR_CODES[tone]}m{text}\x1b[0m"
        if tone != "plain" and is_colour_enabled()
        else text
    )


def escape_control_characters(text: str) -> str:
    """Prevents a payload from sending escape sequences to the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
