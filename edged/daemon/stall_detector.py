"""Detects that the process did not run for a while, as under SIGSTOP, swapping or a paused VM."""

from collections.abc import Callable

STALL_SECONDS = 0.5
MAX_IDLE_SECONDS = 1.0  # the owner calls `check` at least this often


class StallDetector:
    """`on_stall` gets the time of the last check before the stall."""

    def __init__(self, now: float, on_stall: Callable[[float], None]) -> None:
        self._checked_at = now
        self._on_stall = on_stall

    def check(self, now: float, next_deadline: float) -> None:
        """Call before an engine is given `now`, which makes it run its overdue timers."""
        checked_at, self._checked_at = self._checked_at, now
        if now - checked_at > STALL_SECONDS:
            expected_at = min(next_deadline, checked_at + MAX_IDLE_SECONDS)
            if now - expected_at > STALL_SECONDS:
                self._on_stall(checked_at)
