"""A scrollable full-screen view that refreshes periodically."""

import curses
import time
from collections.abc import Callable
from contextlib import suppress
from textwrap import wrap

from edged.cli.styles import Line, is_colour_enabled
from edged.errors import InputError

MIN_REFRESH_SECONDS = 0.5
# A fetch uses the daemon's CPU time, so a slow fetch is repeated less often.
REFRESH_TO_FETCH_RATIO = 10
MAX_REFRESH_SECONDS = 10.0
_COLORS = {"calm": curses.COLOR_GREEN, "warning": curses.COLOR_YELLOW, "alert": curses.COLOR_RED}


def show_live_screen(fetch_lines: Callable[[], list[Line]]) -> None:
    try:
        with suppress(KeyboardInterrupt):
            curses.wrapper(_run_event_loop, fetch_lines)
    except curses.error as error:
        raise InputError(f"this terminal cannot show a live view ({error}); check TERM") from None


def _run_event_loop(screen: curses.window, fetch_lines: Callable[[], list[Line]]) -> None:
    attributes = _init_attributes()
    curses.curs_set(0)
    screen.timeout(100)
    first_row, refresh_at = 0, 0.0
    while True:
        if (started := time.monotonic()) >= refresh_at:
            lines = fetch_lines()
            interval = min(
                MAX_REFRESH_SECONDS, REFRESH_TO_FETCH_RATIO * (time.monotonic() - started)
            )
            refresh_at = time.monotonic() + max(MIN_REFRESH_SECONDS, interval)
        height, width = screen.getmaxyx()
        page_height = max(1, height - 1)
        rows = _wrap_lines(lines, max(10, width - 1))
        first_row = max(0, min(first_row, len(rows) - page_height))
        hint = "q quits"
        if len(rows) > page_height:
            visible = f"{first_row + 1}-{first_row + page_height}"
            hint += f"; arrows and space scroll (lines {visible} of {len(rows)})"
        screen.erase()
        with suppress(curses.error):  # a window too small for the text
            for y, (tone, text) in enumerate(rows[first_row : first_row + page_height]):
                screen.addstr(y, 0, text, attributes.get(tone, curses.A_NORMAL))
            screen.addnstr(page_height, 0, hint, width - 1, curses.A_REVERSE)
        key = screen.getch()
        if key in (ord("q"), ord("Q")):
            return
        scroll_offsets = {curses.KEY_UP: -1, curses.KEY_PPAGE: -page_height, curses.KEY_DOWN: 1}
        first_row += (
            page_height if key in (curses.KEY_NPAGE, ord(" ")) else scroll_offsets.get(key, 0)
        )


def _init_attributes() -> dict[str, int]:
    attributes = {"title": curses.A_BOLD, "alert": curses.A_BOLD}
    if is_colour_enabled() and curses.has_colors():
        curses.use_default_colors()
        for pair, (tone, color) in enumerate(_COLORS.items(), 1):
            curses.init_pair(pair, color, -1)
            attributes[tone] = attributes.get(tone, 0) | curses.color_pair(pair)
    return attributes


def _wrap_lines(lines: list[Line], width: int) -> list[Line]:
    return [
        Line(tone, row)
        for tone, text in lines
        for row in ([text] if len(text) <= width else wrap(text, width, subsequent_indent="    "))
    ]
