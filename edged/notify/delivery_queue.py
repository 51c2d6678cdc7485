"""The durable queue of notifications: at least once, with backoff, and only the present state.

A recipient has at most one notification for each subject, so the queue is bounded by the homes'
alerts however long an outage lasts.
"""

import asyncio
import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Literal

from pydantic_core import from_json, to_json

from edged.engine.response_events import URGENCIES
from edged.notify.notification import Notification, RecipientKey, Transport, supersede
from edged.notify.quota import AdvisoryQuota
from edged.scheduling import Timer
from edged.storage.commit_scheduler import CommitScheduler
from edged.storage.records import NotificationRow, WriteBatch

START_DELAY_SECONDS = 0.005  # lets the MQTT alert pass through the broker first
MAX_ACTIVE_COUNT = 64
# Retries and advisories leave the rest to first attempts, so that hung services delay no other.
MAX_ACTIVE_BACKGROUND_COUNT = 16
MAX_QUEUED_ADVISORY_COUNT = 50  # for one recipient
# The first and the longest time between attempts.
ALERT_BACKOFF_SECONDS = (1.0, 60.0)
ADVISORY_BACKOFF_SECONDS = (15.0, 300.0)

DeliveryStatus = Literal["queued", "delivered", "failed", "superseded"]
# Called with a notification, its new status, and the reason for a failure.
StatusCallback = Callable[[Notification, DeliveryStatus, str], None]


@dataclass(slots=True, eq=False)
class _Entry:
    notification: Notification
    failure_count: int = 0
    is_active: bool = False
    ticket: int = 0  # identifies its one valid item in the heaps; 0 if it has none


class DeliveryQueue:
    """`get_transport` returns None for a recipient whose home is not running; it then waits."""

    def __init__(
        self,
        commits: CommitScheduler,
        quota: AdvisoryQuota,
        get_time: Callable[[], float],
        get_transport: Callable[[RecipientKey], Transport | None],
        on_status: StatusCallback,
        stored: Iterable[NotificationRow],
    ) -> None:
        self._commits = commits
        self._quota = quota
        self._get_time = get_time
        self._get_transport = get_transport
        self._on_status = on_status
        self._entries: dict[RecipientKey, dict[str, _Entry]] = {}  # then by subject
        self._changes: dict[str, Notification | None] = {}
        self._tickets = count(1)
        self._waiting: list[tuple[float, int, _Entry]] = []  # by due time
        self._ready: list[tuple[tuple[bool, bool, int], int, _Entry]] = []  # by rank
        self._active_count = self._active_background_count = 0
        self._loop = asyncio.get_running_loop()
        self._timer = Timer(self._start_deliveries)
        for notification in (Notification(**from_json(row.payload)) for row in stored):
            entries = self._entries.setdefault(notification.recipient_key, {})
            entries[notification.subject] = _Entry(notification)
        commits.collectors.append(self._collect_changes)

    @property
    def recipients(self) -> list[RecipientKey]:
        return list(self._entries)

    def add(self, notification: Notification) -> None:
        entries = self._entries.setdefault(notification.recipient_key, {})
        self._on_status(notification, "queued", "")
        if entry := entries.get(notification.subject):
            if not entry.is_active:
                self._on_status(entry.notification, "superseded", "")
            entry.notification = supersede(entry.notification, notification)
        else:
            entry = entries[notification.subject] = _Entry(notification)
        entry.failure_count = 0
        self._store(entry.notification, entry.notification)
        self._schedule(entry, delay=0.0)
        idle = [e for e in entries.values() if e.notification.is_advisory and not e.is_active]
        if len(idle) > MAX_QUEUED_ADVISORY_COUNT:
            oldest = min(idle, key=lambda e: URGENCIES.index(e.notification.urgency))
            self._on_status(oldest.notification, "superseded", "")
            self._remove(oldest)

    def retry_now(self, recipient: RecipientKey) -> None:
        for entry in self._entries.get(recipient, {}).values():
            self._schedule(entry, delay=0.0)

    def remove_recipient(self, recipient: RecipientKey) -> None:
        for entry in list(self._entries.get(recipient, {}).values()):
            self._remove(entry)

    async def wait_until_idle(self) -> None:
        """Wait until no delivery is under way or about to start."""
        await asyncio.sleep(2 * START_DELAY_SECONDS)
        while self._active_count:
            await asyncio.sleep(2 * START_DELAY_SECONDS)

    def _schedule(self, entry: _Entry, delay: float) -> None:
        if not entry.is_active:
            entry.ticket = next(self._tickets)
            heapq.heappush(self._waiting, (self._get_time() + delay, entry.ticket, entry))
            self._request_start()

    def _request_start(self, delay: float = START_DELAY_SECONDS) -> None:
        self._timer.schedule_at(min(self._timer.deadline, self._loop.time() + delay))

    def _start_deliveries(self) -> None:
        now = self._get_time()
        while self._waiting and self._waiting[0][0] <= now:
            _, ticket, entry = heapq.heappop(self._waiting)
            if ticket == entry.ticket:
                heapq.heappush(self._ready, (_get_rank(entry), ticket, entry))
        while self._ready and self._active_count < MAX_ACTIVE_COUNT:
            (is_background, _, _), ticket, entry = self._ready[0]
            if is_background and self._active_background_count >= MAX_ACTIVE_BACKGROUND_COUNT:
                break
            heapq.heappop(self._ready)
            if ticket == entry.ticket:
                self._start_delivery(entry, is_background, now)
        if self._waiting:
            self._request_start(self._waiting[0][0] - now)

    def _start_delivery(self, entry: _Entry, is_background: bool, now: float) -> None:
        notification, entry.ticket = entry.notification, 0
        if not (transport := self._get_transport(notification.recipient_key)):
            return
        if notification.is_advisory:
            others = self._entries[notification.recipient_key].values()
            if any(other.is_active or not other.notification.is_advisory for other in others):
                return  # `_finish_delivery` schedules it again
            if (allowed_at := self._quota.get_allowed_time(notification)) > now:
                self._schedule(entry, allowed_at - now)
                return
            self._quota.reserve(notification, now)
        entry.is_active = True
        self._active_count += 1
        self._active_background_count += is_background
        transport.send(
            notification, partial(self._finish_delivery, entry, notification, is_background)
        )

    def _finish_delivery(
        self, entry: _Entry, sent: Notification, is_background: bool, failure: str | None
    ) -> None:
        entry.is_active = False
        self._active_count -= 1
        self._active_background_count -= is_background
        self._request_start()
        if failure and sent.is_advisory:
            self._quota.release(sent)
        entries = self._entries.get(sent.recipient_key, {})
        if entries.get(sent.subject) is not entry:
            return  # its recipient was removed
        if entry.notification is not sent:
            if not failure:  # nothing was missed after all
                urgency = "normal" if entry.notification.missed_text else entry.notification.urgency
                entry.notification = entry.notification._replace(missed_text=None, urgency=urgency)
                self._store(sent, entry.notification)
            self._schedule(entry, delay=0.0)
        elif failure:
            first, longest = ADVISORY_BACKOFF_SECONDS if sent.is_advisory else ALERT_BACKOFF_SECONDS
            self._schedule(entry, min(longest, first * 2 ** min(entry.failure_count, 16)))
            entry.failure_count += 1
        else:
            self._remove(entry)
        for other in entries.values():
            # A service that works again gets everything at once.
            if other is not entry and (not failure or not other.ticket):
                self._schedule(other, ADVISORY_BACKOFF_SECONDS[0] if failure else 0.0)
        self._on_status(sent, "failed" if failure else "delivered", failure or "")

    def _remove(self, entry: _Entry) -> None:
        notification, entry.ticket = entry.notification, 0
        entries = self._entries[notification.recipient_key]
        del entries[notification.subject]
        if not entries:
            del self._entries[notification.recipient_key]
        self._store(notification, None)

    def _store(self, notification: Notification, value: Notification | None) -> None:
        self._changes[_get_row_key(notification)] = value
        self._commits.request_commit()

    def _collect_changes(self, batch: WriteBatch) -> None:
        changes, self._changes = self._changes, {}
        if batch.is_full_snapshot:
            queued = (e.notification for items in self._entries.values() for e in items.values())
            changes = {_get_row_key(notification): notification for notification in queued}
        for key, notification in changes.items():
            if notification:
                row = NotificationRow(key, to_json(notification._asdict()))
                batch.notification_inserts.append(row)
            else:
                batch.notification_deletes.append(key)


def _get_rank(entry: _Entry) -> tuple[bool, bool, int]:
    """Return a sort key: first attempts, then retries, then advisories; each by urgency."""
    notification = entry.notification
    is_background = notification.is_advisory or entry.failure_count > 0
    return is_background, notification.is_advisory, -URGENCIES.index(notification.urgency)


def _get_row_key(notification: Notification) -> str:
    return f"{notification.recipient_key}/{notification.subject}"
