"""A session's outgoing messages. Alerts have priority, and are stored until their PUBACK."""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pydantic_core import to_json

from edged.mqtt.alert_encoding import is_alert_or_advisory, mark_alert_late, shorten_alert
from edged.mqtt.connection import ConnAckReceived, Connection, PubAckReceived
from edged.problems import ProblemRegistry
from edged.scheduling import Timer
from edged.storage.commit_scheduler import CommitScheduler
from edged.storage.records import OutboxRow, WriteBatch

MAX_ALERT_COUNT = 50_000
MAX_ALERT_BYTES = 16_000
MAX_QUEUED_MESSAGE_COUNT = 1000  # of those that are neither alerts nor retained
MQTT_MAX_PACKET_BYTES = 1 << 28
PACKET_OVERHEAD_BYTES = 10
LATE_AFTER_SECONDS = 10.0
REFUSED_RETRY_SECONDS = 5.0
REFUSED_RETRY_COUNT = 100
STATE_DELAY_SECONDS = 0.003  # lets an alert pass through the broker first
STATE_INTERVAL_SECONDS = 0.05


class OutgoingMessage(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False
    sequence: int = 0  # non-zero for an alert
    created_at: float = -math.inf


class Outbox:
    """`max_packet_bytes` is the configured limit; a lower one in the CONNACK overrides it."""

    def __init__(
        self,
        commits: CommitScheduler,
        problems: ProblemRegistry,
        max_packet_bytes: int | None = None,
        stored_alerts: Iterable[OutboxRow] = (),
    ) -> None:
        self.alerts = {
            row.sequence: OutgoingMessage(row.topic, row.payload, sequence=row.sequence)
            for row in stored_alerts
        }
        self.dropped_alert_count = 0
        self.request_flush: Callable[[], None] = lambda: None  # set by the session
        # Another session's outbox. It sends this one's alerts while the send window is full,
        # because the PUBACKs that would free the window can be queued behind a flood.
        self.overflow: Outbox | None = None
        self.prefers_overflow = False  # the broker must first read this session's many PUBACKs
        self._owner = self  # of the alerts that are in flight
        self._commits = commits
        self._problems = problems
        self._loop = asyncio.get_running_loop()
        self.configured_max_bytes = self._max_bytes = max_packet_bytes or MQTT_MAX_PACKET_BYTES
        self._connection: Connection | None = None
        self._send_window = 0
        self._last_sequence = max(self.alerts, default=0)
        self._unstored_alerts: dict[int, OutgoingMessage] = {}
        self._deleted_sequences: list[int] = []
        self._alert_queue: deque[OutgoingMessage] = deque()
        self._refused_alerts: deque[OutgoingMessage] = deque()
        self._message_queue: deque[OutgoingMessage] = deque()
        self._inflight_messages: dict[int, OutgoingMessage] = {}
        self._new_states: dict[str, object] = {}  # the latest payload of each topic
        self._debounced_states: dict[str, object] = {}
        self._states_released_at = -math.inf
        self._state_timer = Timer(self._release_states)
        self._retry_timer = Timer(self._retry_refused_alerts)
        self._progress = asyncio.Event()

    def attach(self, connection: Connection, connack: ConnAckReceived) -> None:
        self._connection, self._send_window = connection, connack.send_window
        broker_max_bytes = connack.max_packet_bytes or MQTT_MAX_PACKET_BYTES
        self._max_bytes = min(self.configured_max_bytes, broker_max_bytes)
        self._alert_queue = deque(self.alerts.values())
        self._problems.clear("size_limit")
        for topic_root in self._problems.get_subjects("publish_refused"):
            self._problems.clear("publish_refused", topic_root)

    def detach(self) -> None:
        self._connection, self._send_window = None, 0
        if self._owner is not self:
            unconfirmed = [m for m in self._inflight_messages.values() if m.sequence]
            self._owner._alert_queue.extendleft(reversed(unconfirmed))
            self._owner.request_flush()
        self._inflight_messages.clear()
        for queue in (self._alert_queue, self._refused_alerts, self._message_queue):
            queue.clear()

    def get_max_payload_bytes(self, topic: str) -> int:
        return self._max_bytes - len(topic.encode()) - PACKET_OVERHEAD_BYTES

    def publish_alert(self, topic: str, payload: bytes, *, flush: bool = True) -> None:
        """Publish an alert, or any message that needs the same guarantee: at least once.

        With `flush`, it is written to the socket before this returns, if connected.
        """
        self._last_sequence = sequence = self._last_sequence + 1
        alert = OutgoingMessage(topic, payload, False, sequence, self._loop.time())
        self.alerts[sequence] = self._unstored_alerts[sequence] = alert
        if self._connection:
            self._alert_queue.append(alert)
            self._send_alerts(self._connection)
            if flush:
                self._connection.flush()
            self.request_flush()
        if len(self.alerts) > MAX_ALERT_COUNT:
            self._drop_oldest_alert()

    def publish_state(self, topic: str, payload: object) -> None:
        """Publish as retained JSON after a short delay, in which a newer payload replaces it."""
        self._new_states[topic] = payload
        if not self._state_timer.is_scheduled:
            earliest = self._states_released_at + STATE_INTERVAL_SECONDS
            self._state_timer.schedule_at(max(self._loop.time() + STATE_DELAY_SECONDS, earliest))

    def publish(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        """Publish in order, on the current connection or not at all."""
        if retain:
            self._new_states.pop(topic, None)
            self._debounced_states.pop(topic, None)
        if self._connection and (retain or len(self._message_queue) < MAX_QUEUED_MESSAGE_COUNT):
            self._message_queue.append(OutgoingMessage(topic, payload, retain))
            self.request_flush()

    def publish_immediately(self, topic: str, payload: bytes) -> None:
        """Publish ahead of the queues, on the current connection or not at all."""
        if self._connection:
            self._send(self._connection, OutgoingMessage(topic, payload))
            self.request_flush()

    async def wait_for_capacity(self) -> None:
        """Wait until a message passed to `publish` would be sent without queueing."""
        while self._message_queue or self._debounced_states or not self._has_spare_window():
            await self._progress.wait()

    async def wait_until_delivered(self) -> None:
        while self._message_queue or self._inflight_messages:
            await self._progress.wait()

    def send_queued(self, connection: Connection) -> None:
        self._send_alerts(connection)
        while (self._message_queue or self._debounced_states) and self._has_spare_window():
            if self._message_queue:
                message = self._message_queue.popleft()
            else:
                topic = next(iter(self._debounced_states))
                message = OutgoingMessage(topic, to_json(self._debounced_states.pop(topic)), True)
            self._send(connection, message)
        self._progress.set()
        self._progress.clear()

    def handle_puback(self, puback: PubAckReceived) -> None:
        if (message := self._inflight_messages.pop(puback.packet_id, None)) is None:
            return
        owner = self._owner if message.sequence else self
        if puback.failure_reason:
            owner._handle_refusal(message, puback.failure_reason)
        elif message.sequence:
            owner._remove_alert(message.sequence)
        if owner._alert_queue and owner._connection:
            owner._send_alerts(owner._connection)

    def collect_changes(self, batch: WriteBatch) -> None:
        alerts = (self.alerts if batch.is_full_snapshot else self._unstored_alerts).values()
        batch.outbox_inserts = [
            OutboxRow(each.sequence, each.topic, each.payload) for each in alerts
        ]
        batch.outbox_deletes = self._deleted_sequences
        self._unstored_alerts, self._deleted_sequences = {}, []

    def _has_spare_window(self) -> bool:
        """Half of the send window is reserved for alerts."""
        return len(self._inflight_messages) * 2 < self._send_window

    def _send_alerts(self, connection: Connection) -> None:
        if self.prefers_overflow and self.overflow:
            self.overflow._send_alerts_of(self)
        while self._alert_queue and len(self._inflight_messages) < self._send_window:
            alert = self._alert_queue.popleft()
            self._inflight_messages[connection.publish(alert.topic, self._encode(alert))] = alert
        if self._alert_queue and self.overflow:
            self.overflow._send_alerts_of(self)

    def _send_alerts_of(self, owner: "Outbox") -> None:
        self._owner = owner
        if connection := self._connection:
            while owner._alert_queue and len(self._inflight_messages) < self._send_window:
                alert = owner._alert_queue.popleft()
                packet_id = connection.publish(alert.topic, owner._encode(alert))
                self._inflight_messages[packet_id] = alert
            connection.flush()
            self.request_flush()

    def _encode(self, alert: OutgoingMessage) -> bytes:
        payload, max_bytes = alert.payload, self.get_max_payload_bytes(alert.topic)
        is_late = self._loop.time() - alert.created_at > LATE_AFTER_SECONDS
        needs_edit = is_late or len(payload) > min(max_bytes, MAX_ALERT_BYTES)
        if not (needs_edit and is_alert_or_advisory(alert.topic, payload)):
            return payload
        if is_late:
            payload = mark_alert_late(payload)
        if len(payload) > min(max_bytes, MAX_ALERT_BYTES):
            if max_bytes < MAX_ALERT_BYTES:
                self._report_size_limit()
            payload = shorten_alert(payload, min(max_bytes, MAX_ALERT_BYTES))
        return payload

    def _send(self, connection: Connection, message: OutgoingMessage) -> None:
        if len(message.payload) > self.get_max_payload_bytes(message.topic):
            self._report_size_limit()
        else:
            packet_id = connection.publish(message.topic, message.payload, message.retain)
            self._inflight_messages[packet_id] = message

    def _report_size_limit(self) -> None:
        self._problems.report(
            "size_limit",
            f"packets are limited to {self._max_bytes:,} bytes, so alerts are shortened and other "
            "large messages are omitted; raise the broker's max_packet_size and --max-packet-size",
            level="warning",
        )

    def _release_states(self) -> None:
        self._debounced_states |= self._new_states
        self._new_states, self._states_released_at = {}, self._loop.time()
        self.request_flush()

    def _handle_refusal(self, message: OutgoingMessage, reason: str) -> None:
        if message.sequence in self.alerts:
            self._refused_alerts.append(message)
            self._retry_timer.schedule_after(REFUSED_RETRY_SECONDS)
            detail = f"the broker refuses alerts ({reason}); they are kept and retried"
            self._problems.report("alerts_refused", f"{detail}. Check its ACL")
        else:
            topic_root = message.topic.partition("/")[0]
            detail = f"the broker refuses messages under {topic_root}/ ({reason}); check its ACL"
            self._problems.report("publish_refused", detail, topic_root, level="warning")

    def _retry_refused_alerts(self) -> None:
        for _ in range(min(len(self._refused_alerts), REFUSED_RETRY_COUNT)):
            self._alert_queue.append(self._refused_alerts.popleft())
        if self._refused_alerts:
            self._retry_timer.schedule_after(1)
        self.request_flush()

    def _drop_oldest_alert(self) -> None:
        self.dropped_alert_count += 1
        queue = self._refused_alerts or self._alert_queue
        self._remove_alert(queue.popleft().sequence if queue else next(iter(self.alerts)))
        detail = f"over {MAX_ALERT_COUNT:,} alerts waited for the broker; the oldest were dropped"
        self._problems.report("outbox_full", detail)

    def _remove_alert(self, sequence: int) -> None:
        self.alerts.pop(sequence, None)
        if not self._unstored_alerts.pop(sequence, None):
            self._deleted_sequences.append(sequence)
            self._commits.request_commit()
        if not self.alerts:
            self._problems.clear("alerts_refused")
