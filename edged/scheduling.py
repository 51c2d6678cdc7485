"""Timers, background work and rate limits on the running asyncio loop."""

import asyncio
import math
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")


class Timer:
    """A one-shot callback that can be rescheduled. `deadline` is in loop time, or infinite."""

    def __init__(self, callback: Callable[[], None]) -> None:
        self.deadline = math.inf
        self._callback = callback
        self._loop = asyncio.get_running_loop()
        self._handle: asyncio.TimerHandle | None = None

    def schedule_at(self, deadline: float) -> None:
        if deadline != self.deadline:
            if self._handle:
                self._handle.cancel()
            self.deadline = deadline
            self._handle = self._loop.call_at(deadline, self._fire) if deadline < math.inf else None

    def schedule_after(self, seconds: float) -> None:
        self.schedule_at(self._loop.time() + seconds)

    def cancel(self) -> None:
        self.schedule_at(math.inf)

    @property
    def is_scheduled(self) -> bool:
        return self._handle is not None

    def _fire(self) -> None:
        self.deadline, self._handle = math.inf, None
        self._callback()


def run_in_thread(
    function: Callable[[], Result], on_done: Callable[[Future[Result]], None]
) -> None:
    """Call `function` on a daemon thread, then `on_done` on the loop.

    An executor joins its threads at exit, so a stalled disk or DNS server would block shutdown.
    """
    arguments = asyncio.get_running_loop(), function, on_done
    threading.Thread(target=_call_and_report, args=arguments, daemon=True).start()


class WorkerThread:
    """Like `run_in_thread`, for frequent calls, because starting a thread blocks the loop."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._calls: SimpleQueue[Callable[[], None]] = SimpleQueue()
        threading.Thread(target=self._run_calls, daemon=True).start()

    def submit(
        self, function: Callable[[], Result], on_done: Callable[[Future[Result]], None]
    ) -> None:
        self._calls.put(partial(_call_and_report, self._loop, function, on_done))

    def _run_calls(self) -> None:
        while True:
            self._calls.get()()


def _call_and_report(
    loop: asyncio.AbstractEventLoop,
    function: Callable[[], Result],
    on_done: Callable[[Future[Result]], None],
) -> None:
    future: Future[Result] = Future()
    try:
        future.set_result(function())
    except Exception as error:
        future.set_exception(error)
    with suppress(RuntimeError):  # the loop is closed
        loop.call_soon_threadsafe(on_done, future)


def start_task(coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """Create a task whose exception reaches the loop's exception handler immediately."""
    task = asyncio.create_task(coroutine)
    task.add_done_callback(lambda _: task.cancelled() or task.result())
    return task


class TokenBucket:
    """Holds up to `capacity` tokens, and gains one every `refill_seconds`."""

    def __init__(self, capacity: int, refill_seconds: float) -> None:
        self._burst_seconds = (capacity - 1) * refill_seconds
        self._refill_seconds = refill_seconds
        self._full_at = -math.inf

    def try_acquire(self, now: float) -> bool:
        if is_available := self._full_at - now <= self._burst_seconds:
            self._full_at = max(self._full_at, now) + self._refill_seconds
        return is_available
