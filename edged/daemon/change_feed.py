"""Tells long-polling clients which homes have changed. It is idle until the first one asks."""

import asyncio
import os
from contextlib import suppress

from edged.daemon.sinks import HomeEvent
from edged.engine.events import LogEvent

POLL_TIMEOUT_SECONDS = 1.0
# So that a client's status request does not compete with an alert's delivery.
REPLY_DELAY_SECONDS = 0.02


class ChangeFeed:
    """A cursor is EPOCH-REVISION. The epoch changes at each start and each reload."""

    def __init__(self) -> None:
        self._epoch = os.urandom(4).hex()
        self._revision = 0
        self._revisions: dict[str, int] = {}
        self._has_changed: asyncio.Event | None = None

    def handle_event(self, home: str, event: HomeEvent, unix_time: float) -> None:
        if self._has_changed and not isinstance(event, LogEvent):
            self._revisions[home] = self._revision = self._revision + 1
            self._has_changed.set()

    def invalidate_cursors(self) -> None:
        self._epoch = os.urandom(4).hex()
        if self._has_changed:
            self._has_changed.set()

    async def wait_for_changes(self, cursor: str) -> tuple[str, list[str] | None]:
        """Return the next cursor, and the homes that changed after `cursor`, or None for all."""
        self._has_changed = self._has_changed or asyncio.Event()
        if cursor == f"{self._epoch}-{self._revision}":
            self._has_changed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_changed.wait(), POLL_TIMEOUT_SECONDS)
        await asyncio.sleep(REPLY_DELAY_SECONDS)
        epoch, _, revision = cursor.partition("-")
        homes = None
        if epoch == self._epoch and revision.isdecimal():
            since = int(revision)
            homes = [home for home, changed in self._revisions.items() if changed > since]
        return f"{self._epoch}-{self._revision}", homes
