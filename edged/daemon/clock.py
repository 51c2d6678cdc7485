"""The engines' timeline. It never steps or goes back, even across a reboot."""

import time
from pathlib import Path

from edged.storage.records import ClockRecord

BOOT_ID_PATH = Path("/proc/sys/kernel/random/boot_id")
SYNCHRONIZED_PATH = Path("/run/systemd/timesync/synchronized")
MIN_WALL_STEP_SECONDS = 1.0


class Clock:
    """`now() + wall_offset` is Unix time. `saved` is the previous process's `to_record()`."""

    def __init__(self, saved: ClockRecord | None = None) -> None:
        self.boot_id = BOOT_ID_PATH.read_text().strip() if BOOT_ID_PATH.exists() else None
        self._is_synchronized = SYNCHRONIZED_PATH.exists()
        uptime, wall = time.monotonic(), time.time()
        if saved is None:
            now = wall
        elif self.boot_id and saved["boot"] == self.boot_id:
            now = max(saved["now"], saved["now"] + uptime - saved["uptime"])
        elif self.boot_id is None or (saved["synchronized"] and self._is_synchronized):
            now = saved["now"] + max(0.0, wall - saved["wall"])
        else:
            # A Pi boots with a wrong wall clock, so only the uptime is known to have elapsed.
            now = saved["now"] + uptime
        self._origin = now - uptime
        self.wall_offset = wall - now

    def now(self) -> float:
        return time.monotonic() + self._origin

    def to_loop_time(self, timeline_time: float) -> float:
        return timeline_time - self._origin

    def from_loop_time(self, loop_time: float) -> float:
        return loop_time + self._origin

    def update_wall_offset(self) -> float:
        """Return how far the wall clock has stepped since the last call, usually 0."""
        # Two samples, because a thread switch between the clock reads looks like a step.
        step = min((time.time() - self.now() - self.wall_offset for _ in range(2)), key=abs)
        if abs(step) < MIN_WALL_STEP_SECONDS:
            return 0.0
        self.wall_offset += step
        return step

    def to_record(self) -> ClockRecord:
        self._is_synchronized = self._is_synchronized or SYNCHRONIZED_PATH.exists()
        uptime = time.monotonic()
        return {
            "boot": self.boot_id,
            "uptime": uptime,
            "now": uptime + self._origin,
            "wall": time.time(),
            "synchronized": self._is_synchronized,
        }
