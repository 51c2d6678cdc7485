"""The time up to which every message has been received. A backlog was sent after it.

An engine assumes that an alarm in a backlog lasted the whole outage, so a mark that is too early
causes false alerts. An idle daemon makes no commit, and therefore also keeps the mark in a
memory-mapped file, which survives a crash and is never synced.
"""

import mmap
import os
import struct
from contextlib import suppress
from pathlib import Path

from edged.daemon.clock import Clock
from edged.storage.commit_scheduler import CommitScheduler
from edged.storage.records import RECEIVED_UNTIL_KEY

# The boot id, and the uptime. After a reboot only the store's mark is on the engines' timeline.
FILE_FORMAT = struct.Struct("40sd")


class ReceptionMark:
    def __init__(self, path: Path, clock: Clock, commits: CommitScheduler) -> None:
        self.time = commits.get_record(RECEIVED_UNTIL_KEY)  # None for a new or older store
        self._clock = clock
        self._boot_id = (clock.boot_id or "").encode()
        self._mapping: mmap.mmap | None = None
        commits.collectors.append(lambda _: self._store(commits))
        with suppress(OSError, ValueError), open(path, "r+b", opener=_open_or_create) as file:
            saved = file.read(FILE_FORMAT.size).ljust(FILE_FORMAT.size, b"\0")
            boot_id, uptime = FILE_FORMAT.unpack(saved)
            if self.time is not None and self._boot_id and boot_id.rstrip(b"\0") == self._boot_id:
                self.time = max(self.time, min(clock.from_loop_time(uptime), clock.now()))
            # Allocates the block now, because a mapped write to a full disk raises SIGBUS.
            os.pwrite(file.fileno(), saved, 0)
            self._mapping = mmap.mmap(file.fileno(), FILE_FORMAT.size)

    def advance(self, loop_time: float, *, is_durable: bool) -> None:
        """Without durability the store lacks the latest messages, so the file is not updated."""
        time = self._clock.from_loop_time(loop_time)
        if self.time is None or time > self.time:
            self.time = time
            if self._mapping and is_durable:
                FILE_FORMAT.pack_into(self._mapping, 0, self._boot_id, loop_time)

    def _store(self, commits: CommitScheduler) -> None:
        commits.set_record(RECEIVED_UNTIL_KEY, self.time)


def _open_or_create(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT, 0o600)
