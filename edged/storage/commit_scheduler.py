"""Groups changes into commits, writes them off the loop, and tracks which are durable."""

import asyncio
import math
import sqlite3
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

from edged.problems import ProblemRegistry
from edged.scheduling import Timer, WorkerThread
from edged.storage import commit_policy
from edged.storage.commit_policy import CommitPriority
from edged.storage.database import (
    DatabaseWriter,
    is_corruption_error,
    quarantine_database,
    read_snapshot,
)
from edged.storage.records import (
    DAEMON_NAMESPACE,
    HistoryRow,
    RecordKey,
    StoreSnapshot,
    Value,
    WriteBatch,
)

MAX_BUFFERED_HISTORY_BYTES = 4 << 20
HISTORY_ROW_OVERHEAD_BYTES = 200


class CommitScheduler:
    """Commits are numbered. A message may be acknowledged once `durable_sequence` reaches the
    value that `required_sequence` had after the message was processed. While durability is lost,
    `durable_sequence` is infinite, so that a failing disk blocks no alarm."""

    def __init__(self, writer: DatabaseWriter, problems: ProblemRegistry) -> None:
        self.batch = WriteBatch()
        self.required_sequence = 0
        self.durable_sequence: float = 0
        self.commit_count = 0
        self.daemon_records: dict[str, Any] = {}
        self.collectors: list[Callable[[WriteBatch], None]] = []  # fill a batch before its write
        self.progress_callbacks: list[Callable[[], None]] = []  # `durable_sequence` has advanced
        self.durability_loss_callbacks: list[Callable[[], None]] = []
        self._writer = writer
        self._thread = WorkerThread()
        self._problems = problems
        self._loop = asyncio.get_running_loop()
        self._batch_sequence = 1
        self._history_bytes = 0
        self._is_writing = False
        self._failure_count = 0
        self._last_start = -math.inf
        self._next_start = self._blocked_since = math.inf
        self._start_timer = Timer(self._start_commit)
        self._timeout_timer = Timer(lambda: self._lose_durability("a commit timed out"))
        self._progress = asyncio.Event()

    def load_snapshot(self) -> StoreSnapshot:
        """Read the store. The daemon's own records are moved to `daemon_records`."""
        try:
            snapshot = read_snapshot(self._writer.path)
        except (sqlite3.Error, OSError) as error:
            snapshot = StoreSnapshot()
            self.batch.is_full_snapshot = True
            if is_corruption_error(error):
                self._problems.report("store_corrupt", self._quarantine_store(self.batch, error))
            else:
                self._problems.report(
                    "state_not_restored",
                    f"{self._writer.path} could not be read ({error}), so edged started without "
                    "its earlier readings, context and incidents",
                )
        self.daemon_records = snapshot.records.pop(DAEMON_NAMESPACE, {})
        return snapshot

    @property
    def is_durable(self) -> bool:
        return self.durable_sequence < math.inf

    @property
    def is_commit_imminent(self) -> bool:
        """Whether the next commit is already due within the interval of urgent commits."""
        return self._next_start <= self._loop.time() + commit_policy.URGENT_INTERVAL_SECONDS

    @property
    def idle_seconds(self) -> float:
        is_busy = self._is_writing or self.required_sequence > self.durable_sequence
        return 0.0 if is_busy else self._loop.time() - self._last_start

    def get_record(self, key: RecordKey[Value]) -> Value | None:
        return self.daemon_records.get(key.name)

    def set_record(self, key: RecordKey[Value], value: Value | None) -> bool:
        """Add a record to the next commit, without requesting one. Return whether it changed."""
        if is_changed := self.get_record(key) != value:
            self.daemon_records[key.name] = value
            self.batch.update_records(DAEMON_NAMESPACE, {key.name: value})
        return is_changed

    def append_history(self, row: HistoryRow) -> None:
        if self._history_bytes < MAX_BUFFERED_HISTORY_BYTES:
            self._history_bytes += len(row.payload) + HISTORY_ROW_OVERHEAD_BYTES
            self.batch.history.append(row)

    def request_commit(self, priority: CommitPriority = CommitPriority.URGENT) -> None:
        """Declare a change that must be durable before later messages are acknowledged."""
        self.required_sequence = self._batch_sequence
        self._schedule_start(priority)

    def report_pending_acks(
        self, pending_count: int, negotiated_window: int | None, last_received_at: float
    ) -> None:
        """Start the awaited commit earlier if the broker's in-flight window may be filling."""
        priority = commit_policy.get_ack_priority(pending_count, negotiated_window)
        self._schedule_start(priority)
        if priority is CommitPriority.BLOCKING:
            self._blocked_since = last_received_at
            if self._is_writing:
                self._schedule_timeout()

    async def flush(self) -> None:
        """Wait until all requested changes are durable, or durability is lost."""
        sequence = self.required_sequence
        self._schedule_start(CommitPriority.URGENT)
        while self.durable_sequence < sequence:
            await self._progress.wait()

    async def close(self) -> None:
        """Make a last attempt to commit, even after a failure, and close the database."""
        self._failure_count = 0
        self.request_commit(CommitPriority.BLOCKING)
        sequence = self.required_sequence
        with suppress(TimeoutError):
            async with asyncio.timeout(2 * commit_policy.COMMIT_TIMEOUT_SECONDS):
                while self._is_writing or self._batch_sequence <= sequence:
                    await self._progress.wait()
                self._next_start = -math.inf  # no later request schedules a commit
                self._start_timer.cancel()
                closed = asyncio.Event()
                self._thread.submit(self._writer.close, lambda _: closed.set())
                await closed.wait()

    def _schedule_start(self, priority: CommitPriority) -> None:
        if self.required_sequence == self._batch_sequence:
            start = commit_policy.get_start_time(
                priority, self._loop.time(), self._last_start, self._failure_count
            )
            if start < self._next_start:
                self._next_start = start
                if not self._is_writing:
                    self._start_timer.schedule_at(start)

    def _schedule_timeout(self) -> None:
        if self.is_durable:
            deadline = commit_policy.get_timeout_time(self._last_start, self._blocked_since)
            self._timeout_timer.schedule_at(deadline)

    def _start_commit(self) -> None:
        batch = self.batch
        for collect in self.collectors:
            collect(batch)
        if batch.is_full_snapshot:
            batch.update_records(DAEMON_NAMESPACE, self.daemon_records)
        self.batch, self._history_bytes = WriteBatch(), 0
        self._batch_sequence += 1
        self._is_writing, self._last_start, self._next_start = True, self._loop.time(), math.inf
        self._schedule_timeout()
        self._thread.submit(partial(self._write_batch, batch), partial(self._finish_commit, batch))

    def _write_batch(self, batch: WriteBatch) -> None:
        """Runs on the writer thread."""
        try:
            self._writer.commit(batch)
        except Exception as error:
            if is_corruption_error(error):
                detail = self._quarantine_store(batch, error)
                self._loop.call_soon_threadsafe(self._problems.report, "store_corrupt", detail)
            raise

    def _quarantine_store(self, batch: WriteBatch, error: Exception) -> str:
        try:
            new_path, labels = quarantine_database(self._writer.path)
            outcome = f"it is kept as {new_path.name}, and a new one was created"
            batch.labels[:0] = labels
        except OSError as rename_error:
            outcome = f"it could not be renamed: {rename_error.strerror}"
        return f"the store {self._writer.path} was corrupt ({error}); {outcome}"

    def _finish_commit(self, batch: WriteBatch, result: Future[None]) -> None:
        self._is_writing, self._blocked_since = False, math.inf
        self._timeout_timer.cancel()
        if error := result.exception():
            self._retry_batch(batch)
            self._lose_durability(f"{self._writer.path} cannot be written ({error})")
            return
        self.commit_count += 1
        self._failure_count = 0
        self._start_timer.schedule_at(self._next_start)
        duration = self._loop.time() - self._last_start
        has_pending_changes = self.required_sequence == self._batch_sequence
        if self.is_durable or commit_policy.is_disk_recovered(duration, has_pending_changes):
            self.durable_sequence = self._batch_sequence - 1
            self._problems.clear("durability_lost")
        self._notify_progress()

    def _retry_batch(self, failed: WriteBatch) -> None:
        newer, self.batch = self.batch, WriteBatch(is_full_snapshot=True)
        self.batch.labels = failed.labels + newer.labels
        self.batch.replaced_homes = failed.replaced_homes | newer.replaced_homes
        self._history_bytes = 0
        for row in failed.history + newer.history:
            self.append_history(row)
        self._failure_count += 1
        self._next_start = math.inf
        self.request_commit()

    def _lose_durability(self, reason: str) -> None:
        if self.is_durable:
            for callback in self.durability_loss_callbacks:
                callback()
        self.durable_sequence = math.inf
        self._problems.report(
            "durability_lost",
            f"durability is lost: {reason}; alerts are still sent, but a restart would lose "
            "all changes from now on",
        )
        self._notify_progress()

    def _notify_progress(self) -> None:
        self._progress.set()
        self._progress.clear()
        for callback in self.progress_callbacks:
            callback()
