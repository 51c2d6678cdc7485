"""Follows the daemon with one long poll, and shares each of its responses among all browsers."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from edged.daemon.async_client import DaemonUnavailableError, send_request
from edged.daemon.schemas import Changes, Command, DaemonStatus, HomeDetails, HomeSummary, Request
from edged.errors import InputError

READ_TIMEOUT_SECONDS = 3.0
WRITE_TIMEOUT_SECONDS = 30.0
RETRY_SECONDS = 0.5
MAX_CACHE_SECONDS = 5.0  # a report that repeats a value is no change, but it moves `last_seen`
MAX_CACHE_ENTRY_COUNT = 64
MIN_SUMMARY_INTERVAL_SECONDS = 1.0  # for each 1,000 homes
ALL_HOMES = ""


class DaemonLink:
    """`daemon` is None while the daemon does not respond, and then no cached status is served."""

    def __init__(self, state_dir: Path) -> None:
        self.daemon: DaemonStatus | None = None
        self.failure = "the console has not reached edged yet"
        self.generation = 0  # changes when the daemon starts, stops or reloads
        self.has_polled = asyncio.Event()
        self._state_dir = state_dir
        self._cache: dict[str, tuple[float, asyncio.Task[Any]]] = {}
        self._subscribers: dict[asyncio.Event, str] = {}
        self.home_count = 0
        self._summary_timer: asyncio.TimerHandle | None = None

    async def follow_daemon(self) -> None:
        cursor = ""
        while True:
            request: Request = {"ask": "changes", "cursor": cursor}
            try:
                changes: Changes = await self._send(request, READ_TIMEOUT_SECONDS)
            except InputError as error:
                cursor, self.failure = "", str(error)
                self._apply_changes(None, None if self.daemon else ())
                await asyncio.sleep(RETRY_SECONDS)
            else:
                cursor = changes["cursor"]
                self._apply_changes(changes["daemon"], changes["homes"])

    @contextmanager
    def subscribe(self, home: str) -> Iterator[asyncio.Event]:
        """Yield an event that is set when `home` changes; with ALL_HOMES, when any does."""
        event = asyncio.Event()
        self._subscribers[event] = home
        try:
            yield event
        finally:
            del self._subscribers[event]

    def notify_subscribers(self, homes: Iterable[str] | None) -> None:
        names = None if homes is None else set(homes)
        for event, home in self._subscribers.items():
            if names is None or home in names:
                event.set()

    async def get_home(self, name: str) -> HomeDetails:
        return cast(HomeDetails, await self._get_cached(name, {"ask": "home", "home": name}))

    async def get_summaries(self) -> dict[str, HomeSummary]:
        summaries: dict[str, HomeSummary] = await self._get_cached(ALL_HOMES, {"ask": "summaries"})
        self.home_count = len(summaries)
        return summaries

    async def send_command(self, home: str, command: Command) -> str:
        reply = await self._send({"ask": "command", "home": home, "command": command})
        self._invalidate([home])
        return str(reply)

    async def flush(self) -> None:
        await self._send({"ask": "flush"}, READ_TIMEOUT_SECONDS)

    async def reload(self) -> None:
        await self._send({"ask": "reload"})
        self._invalidate(None)

    async def _send(self, request: Request, timeout_seconds: float = WRITE_TIMEOUT_SECONDS) -> Any:
        return await send_request(self._state_dir, request, timeout_seconds)

    async def _get_cached(self, key: str, request: Request) -> Any:
        if not self.daemon:
            raise DaemonUnavailableError(self.failure)
        now, entry = time.monotonic(), self._cache.pop(key, None)
        if not entry or entry[0] < now or (entry[1].done() and entry[1].exception()):
            task = asyncio.create_task(self._send(request, READ_TIMEOUT_SECONDS))
            entry = now + MAX_CACHE_SECONDS, task
        self._cache[key] = entry
        if len(self._cache) > MAX_CACHE_ENTRY_COUNT:
            del self._cache[next(iter(self._cache))]
        return await asyncio.shield(entry[1])

    def _apply_changes(self, daemon: DaemonStatus | None, homes: Iterable[str] | None) -> None:
        before, self.daemon = self.daemon, daemon
        self.has_polled.set()
        self._invalidate(homes if _get_health(before) == _get_health(daemon) else None)

    def _invalidate(self, homes: Iterable[str] | None) -> None:
        if homes is None:
            self.generation += 1
            self._cache.clear()
            self.notify_subscribers(None)
        elif names := list(homes):
            for name in names:
                self._cache.pop(name, None)
            self.notify_subscribers(names)
            if not self._summary_timer:
                delay = MIN_SUMMARY_INTERVAL_SECONDS * self.home_count / 1000
                loop = asyncio.get_running_loop()
                self._summary_timer = loop.call_later(delay, self._invalidate_summaries)

    def _invalidate_summaries(self) -> None:
        self._summary_timer = None
        self._cache.pop(ALL_HOMES, None)
        self.notify_subscribers([ALL_HOMES])


def _get_health(daemon: DaemonStatus | None) -> object:
    return daemon and (daemon["online"], daemon["problems"])
