"""One persistent MQTT session, across successive connections."""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

import structlog

from edged.mqtt.ack_tracker import AckTracker
from edged.mqtt.connection import (
    RECEIVE_MAXIMUM,
    BrokerFeatures,
    ConnAckReceived,
    Connection,
    ConnectionEvent,
    ConnectionFailure,
    FailureKind,
    PubAckReceived,
    SubAckReceived,
)
from edged.mqtt.endpoint import Endpoint
from edged.mqtt.framing import MessageReceived
from edged.mqtt.outbox import Outbox
from edged.mqtt.probe import LoopbackProbe
from edged.mqtt.reconnect_policy import STABLE_CONNECTION_SECONDS, ReconnectPolicy
from edged.mqtt.redelivery_filter import RedeliveryFilter
from edged.mqtt.session_state import SessionEvent, SessionState, get_next_state
from edged.mqtt.subscriptions import SubscriptionManager
from edged.problems import ProblemRegistry
from edged.scheduling import Timer, TokenBucket, run_in_thread
from edged.storage.commit_scheduler import CommitScheduler
from edged.storage.records import SessionKeys, WriteBatch

MAX_READ_SECONDS = 0.005  # then timers and other sockets are served
IDLE_SECONDS = 0.25  # without a message, after which no backlog is in progress
REDELIVERY_TIMEOUT_SECONDS = 0.25  # for the next redelivered message
SESSION_LOST_REPORT_SECONDS = 3600.0
FLOOD_MESSAGE_COUNT = 500  # in a keep-alive check interval; a probe then tests for drops
# A backlog of this length has probably filled Mosquitto's default queue and in-flight window.
FULL_QUEUE_MESSAGE_COUNTS = range(1000, 1021)

log = structlog.get_logger()


class SessionConfig(NamedTuple):
    endpoint: Endpoint
    client_id: str
    probe_topic: str
    will: tuple[str, bytes] | None = None  # retained; also published at a clean shutdown
    name: str = ""  # separates the records and problems of several sessions


class MqttSession:
    """`on_message` gets each new message in order. The message is acknowledged once every commit
    requested before that call returned is durable. If `on_message` returns True, `complete_message`
    takes the place of its return, and must be called for such messages in order."""

    def __init__(
        self,
        config: SessionConfig,
        outbox: Outbox,
        commits: CommitScheduler,
        problems: ProblemRegistry,
        on_message: Callable[[MessageReceived], bool | None],
        on_state_change: Callable[[SessionState], None],
    ) -> None:
        self.config = config
        self.state = SessionState.DISCONNECTED
        self.message_count = 0  # excludes probes
        self.connection_count = 0
        self.last_read_at = -math.inf  # of any packet, in loop time
        self.on_probe_returned: Callable[[float], object] = lambda _sent_at: None
        self.on_queue_overflow: Callable[[], None] = lambda: None
        self._incomplete: deque[tuple[MessageReceived, bool]] = deque()  # True: awaits completion
        self._backlog_count = self._checked_message_count = 0
        self._keys = SessionKeys(config.name)
        self.acks = AckTracker(commits.get_record(self._keys.checkpoint))
        self._redeliveries = RedeliveryFilter(commits.get_record(self._keys.unconfirmed))
        self._is_v5 = True  # then the checkpoint suffices
        self._outbox = outbox
        self._commits = commits
        self._problems = problems
        self._on_message = on_message
        self._on_state_change = on_state_change
        self._loop = asyncio.get_running_loop()
        self._connection: Connection | None = None
        self._reconnect = ReconnectPolicy(config.endpoint.protocol, has_will=bool(config.will))
        self._subscriptions = SubscriptionManager(config.name, commits, problems)
        self._probe = LoopbackProbe(
            config.probe_topic,
            config.name,
            outbox,
            problems,
            on_synchronized=self._handle_synchronized,
            on_stalled=partial(self._abort_connection, "it stopped delivering messages"),
            on_returned=self._handle_probe_returned,
        )
        self._connected_at = self._last_received_at = self._last_message_at = -math.inf
        self._last_event_at = -math.inf
        self._may_repeat_subscribe = self._is_flush_scheduled = self._is_awaiting_writable = False
        self._unprocessed_events: Iterator[ConnectionEvent] | None = None
        self._read_timer = Timer(self._read)
        self._connect_timer = Timer(self.connect)
        self._connack_timer = Timer(
            partial(self._abort_connection, "it did not answer the CONNECT packet")
        )
        self._keepalive_timer = Timer(self._check_keepalive)
        self._redelivery_timer = Timer(self._stop_deduplicating)
        self._session_lost_timer = Timer(partial(problems.clear, "session_lost", config.name))
        self._log_limiter = TokenBucket(capacity=20, refill_seconds=30)
        outbox.request_flush = self._request_flush
        commits.progress_callbacks.append(self._request_flush)
        commits.collectors.append(self._collect_checkpoint)

    def connect(self) -> None:
        """Start connecting. The session then reconnects by itself until `close`."""
        self._transition(SessionEvent.CONNECT)
        connection = Connection(
            self.config.endpoint,
            self.config.client_id,
            is_v5=self._reconnect.use_v5,
            is_persistent=True,
            will=self.config.will,
            features=self._reconnect.features,
        )
        run_in_thread(connection.open, partial(self._handle_socket_opened, connection))

    def set_filters(self, filters: Iterable[str], refresh: Iterable[str] = ()) -> None:
        """If connected, also request the retained messages of the `refresh` filters again."""
        probe_topic = self.config.probe_topic
        changed = self._subscriptions.set_filters([*filters, probe_topic], refresh)
        if self.state.is_connected:
            # The last SUBACK triggers the probe, so there must be at least one SUBSCRIBE.
            self._subscribe(changed or {probe_topic})

    def copy_negotiation(self, other: "MqttSession") -> None:
        """Use the protocol version and the features that the broker accepted for `other`."""
        if not self._connection:
            self._reconnect.use_v5 = other._reconnect.use_v5
        self._reconnect.features = other._reconnect.features

    def resynchronize(self) -> None:
        """Leave READY until every message that the broker has queued so far has been read."""
        if self.state.is_connected:
            self._probe.start_synchronizing()
            self._transition(SessionEvent.SUBSCRIBE)
            self._probe.send_probe()

    def send_probe(self) -> None:
        """`on_probe_returned` is called once the messages that were queued before it are read."""
        if self.state is SessionState.READY:
            self._probe.send_probe()

    def complete_message(self, message: MessageReceived) -> None:
        incomplete = self._incomplete
        assert incomplete[0][0] is message
        self._record_processed(incomplete.popleft()[0])
        while incomplete and not incomplete[0][1]:
            self._record_processed(incomplete.popleft()[0])
        self._request_flush()

    def stop_receiving(self) -> None:
        """Leave further messages with the broker, so that a final commit covers all processed."""
        if self._connection and self._unprocessed_events:
            self._process_events(self._connection, math.inf)
        if self._connection and not self._connection.failure:
            self._loop.remove_reader(self._connection.socket)
        self._cancel_timers()
        self._transition(SessionEvent.CLOSE)

    def close(self) -> None:
        """After `stop_receiving`, acknowledge what is durable and disconnect."""
        if connection := self._connection:
            was_connected = self._connected_at > -math.inf
            while self.acks.has_durable(self._commits.durable_sequence):
                self._send_acks(connection)
            if was_connected and self.config.will:
                connection.publish(*self.config.will, retain=True)
            connection.close(send_disconnect=was_connected)
            self._connection = None

    def _transition(self, event: SessionEvent) -> None:
        previous, self.state = self.state, get_next_state(self.state, event)
        if self.state is not previous:
            self._on_state_change(self.state)

    def _handle_socket_opened(self, connection: Connection, result: Future[None]) -> None:
        result.result()
        if self.state is SessionState.CLOSED:
            connection.close()
        elif connection.failure:
            self._handle_connection_lost(connection, connection.failure)
        else:
            self._connection = connection
            descriptor = connection.socket.fileno()
            connection.before_socket_close = partial(self._unregister_socket, descriptor)
            self._loop.add_reader(descriptor, self._read)
            self._connack_timer.schedule_after(self._reconnect.get_connack_timeout())
            self._transition(SessionEvent.SOCKET_OPENED)
            self._flush()

    def _unregister_socket(self, descriptor: int) -> None:
        self._loop.remove_reader(descriptor)
        self._loop.remove_writer(descriptor)
        self._is_awaiting_writable = False

    def _read(self) -> None:
        """Process one block of packets, or as many as the time limit allows, and the rest later."""
        connection = self._connection
        assert connection
        self._is_flush_scheduled = True  # by the call below
        if not self._process_events(connection, MAX_READ_SECONDS):
            self._read_timer.schedule_at(0)
        if not connection.failure:
            self.last_read_at = self._loop.time()
        self._flush()

    def _process_events(self, connection: Connection, max_seconds: float) -> bool:
        """Return False if events remain."""
        get_time = self._loop.time
        self._last_event_at = get_time()
        deadline = self._last_event_at + max_seconds
        events, self._unprocessed_events = (
            self._unprocessed_events or connection.read_events(),
            None,
        )
        for event in events:
            self._handle_event(connection, event)
            self._last_event_at = get_time()
            if self._last_event_at > deadline:
                self._unprocessed_events = events
                return False
        self._read_timer.cancel()
        return True

    def _handle_event(self, connection: Connection, event: ConnectionEvent) -> None:
        if isinstance(event, MessageReceived):
            if self.state.is_connected:
                self._receive_message(event)
        elif isinstance(event, PubAckReceived):
            self._outbox.handle_puback(event)
        elif isinstance(event, SubAckReceived):
            self._subscriptions.handle_suback(event)
            if event.is_last:
                self._probe.send_probe()
        elif self.state is SessionState.AWAITING_CONNACK:
            self._handle_connack(connection, event)

    def _receive_message(self, message: MessageReceived) -> None:
        self._probe.recent_message_count += 1
        self._last_received_at = self._last_event_at
        if message.topic != self._probe.topic:
            self.message_count += 1
            self._last_message_at = self._last_received_at
        if message.packet_id:
            self._backlog_count += not message.retained
            if self.acks.is_repeated(message):
                return  # the first copy is acknowledged
            if self.acks.is_deduplicating:
                if self.acks.buffer_redelivery(message, self._commits.required_sequence):
                    self._redelivery_timer.schedule_after(REDELIVERY_TIMEOUT_SECONDS)
                    return
                self._stop_deduplicating()
        self._process_unless_redelivered(message)

    def _process_unless_redelivered(self, message: MessageReceived) -> None:
        if self._is_v5 or not message.packet_id:
            self._process_message(message)
        elif self._redeliveries.is_duplicate(message):
            self.acks.duplicate_count += 1
            self._complete_in_order(message)
        else:
            self._process_message(message)
            if newer := self._redeliveries.find_newer(message, self._loop.time()):
                self._process_message(newer)

    def _stop_deduplicating(self) -> None:
        if self.acks.is_deduplicating:
            for message in self.acks.stop_deduplicating():
                self._process_unless_redelivered(message)
            self._request_flush()

    def _process_message(self, message: MessageReceived) -> None:
        if message.topic == self._probe.topic:
            self._probe.handle_message(message)
        elif message.is_oversize:
            if not self.config.name and self._log_limiter.try_acquire(self._loop.time()):
                log.warning("oversize_message", topic=message.topic[:200])
        else:
            self._incomplete.append((message, True))
            if self._on_message(message):
                return
            self._incomplete.pop()
        self._complete_in_order(message)

    def _complete_in_order(self, message: MessageReceived) -> None:
        if self._incomplete:
            self._incomplete.append((message, False))
        else:
            self._record_processed(message)

    def _record_processed(self, message: MessageReceived) -> None:
        if message.packet_id:
            self.acks.record_processed(message, self._commits.required_sequence)
            if not self._is_v5:
                self._redeliveries.record_processed(message)

    def _handle_probe_returned(self, sent_at: float, was_probe_lost: bool) -> None:
        is_backlog = self.state is SessionState.SYNCHRONIZING
        if was_probe_lost or (is_backlog and self._backlog_count - 1 in FULL_QUEUE_MESSAGE_COUNTS):
            self.on_queue_overflow()
        # On aedes and NATS, which speak only 3.1.1, a probe can overtake a backlog.
        if self._is_v5 or (not is_backlog and self._last_message_at < sent_at - IDLE_SECONDS):
            self.on_probe_returned(sent_at)

    def _report_features(self, features: BrokerFeatures) -> None:
        if features.can_retain:
            self._problems.clear("retain_unavailable", self.config.name)
        else:
            detail = (
                "the broker retains no messages, so a subscriber that connects late sees no state, "
                "and edged cannot read a state that it missed; set 'retain_available true'"
            )
            self._problems.report("retain_unavailable", detail, self.config.name, level="warning")

    def _handle_connack(self, connection: Connection, connack: ConnAckReceived) -> None:
        config = self.config
        if not self._reconnect.record_connack(connection.features):
            connection.fail("it accepted only a reduced will", FailureKind.REFUSED)
            return
        self._report_features(connection.features)
        self._backlog_count = 0
        self._connected_at = self._loop.time()
        self.connection_count += 1
        self._connack_timer.cancel()
        self._problems.clear("broker_unreachable", config.name)
        if not config.name and self._log_limiter.try_acquire(self._connected_at):
            protocol = "5" if connection.is_v5 else "3.1.1"
            log.info("connected", broker=str(config.endpoint.address), protocol=protocol)
        identity = f"{config.client_id} at {config.endpoint.address}"
        is_first_connection = self._commits.set_record(self._keys.identity, identity)
        if not (is_first_connection or connack.session_present):
            self._session_lost_timer.schedule_after(SESSION_LOST_REPORT_SECONDS)
            self._problems.report(
                "session_lost",
                "the broker has no stored session for edged, so alarms sent while edged was "
                "disconnected are lost unless retained; set 'persistence true' on the broker",
                config.name,
                level="warning",
            )
        self.acks.handle_connack(connack.session_present)
        self._is_v5 = connection.is_v5
        self._redeliveries.handle_connack(connack.session_present, self._connected_at)
        self._outbox.attach(connection, connack)
        self._transition(SessionEvent.CONNACK_RECEIVED)
        self._may_repeat_subscribe = True
        self._subscribe(self._subscriptions.filters)
        self._check_keepalive()

    def _subscribe(self, filters: set[str]) -> None:
        assert self._connection
        self._subscriptions.subscribe(self._connection, filters)
        self._probe.start_synchronizing()
        self._transition(SessionEvent.SUBSCRIBE)
        self._request_flush()

    def _handle_synchronized(self, was_probe_lost: bool) -> None:
        may_repeat, self._may_repeat_subscribe = self._may_repeat_subscribe, False
        if was_probe_lost and may_repeat:
            # The broker's queue was full, so it dropped retained messages along with the probe.
            self._subscribe(self._subscriptions.filters)
        else:
            self._subscriptions.confirm_filters()
            self._transition(SessionEvent.SYNCHRONIZED)

    def _check_keepalive(self) -> None:
        assert self._connection
        self._keepalive_timer.schedule_after(min(1, self.config.endpoint.keepalive_seconds / 4))
        self._connection.check_keepalive()
        if self.message_count - self._checked_message_count >= FLOOD_MESSAGE_COUNT:
            self.send_probe()
        self._checked_message_count = self.message_count
        if self._loop.time() - self._connected_at > STABLE_CONNECTION_SECONDS:
            self._problems.clear("client_id_in_use", self.config.name)
        self._request_flush()

    def _request_flush(self) -> None:
        if not self._is_flush_scheduled:
            self._is_flush_scheduled = True
            self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        """Send queued publications, then the acknowledgements of durable messages."""
        self._is_flush_scheduled = False
        if not (connection := self._connection) or self.state is SessionState.CLOSED:
            return
        self._outbox.send_queued(connection)
        self._send_acks(connection)
        connection.flush()
        connection.enable_tcp_quickack()
        if connection.failure:
            self._handle_connection_lost(connection, connection.failure)
            return
        for event in list(connection.take_events()):
            self._handle_event(connection, event)
            self._request_flush()
        if self.acks.is_checkpoint_due:
            self._commits.request_commit()
        if self.acks.has_durable(self._commits.durable_sequence):
            self._request_flush()
        elif self.acks.pending:
            window = RECEIVE_MAXIMUM if connection.is_v5 else None
            pending_count = len(self.acks.pending)
            self._commits.report_pending_acks(pending_count, window, self._last_received_at)
        if connection.has_unsent_data != self._is_awaiting_writable:
            self._is_awaiting_writable = connection.has_unsent_data
            if self._is_awaiting_writable:
                self._loop.add_writer(connection.socket, self._flush)
            else:
                self._loop.remove_writer(connection.socket)

    def _send_acks(self, connection: Connection) -> None:
        packet_ids = self.acks.take_durable(self._commits.durable_sequence)
        for packet_id in packet_ids:
            connection.acknowledge(packet_id)
        if not self._is_v5:
            self._redeliveries.record_acknowledged(packet_ids, self._loop.time())

    def _collect_checkpoint(self, _batch: WriteBatch) -> None:
        self._commits.set_record(self._keys.checkpoint, self.acks.take_checkpoint())
        self._commits.set_record(self._keys.unconfirmed, self._redeliveries.to_record() or None)

    def _abort_connection(self, reason: str) -> None:
        assert self._connection
        self._handle_connection_lost(
            self._connection, ConnectionFailure(FailureKind.CLOSED, reason)
        )

    def _handle_connection_lost(self, connection: Connection, failure: ConnectionFailure) -> None:
        connection.close()
        if self._unprocessed_events:  # at QoS 0 they would not be redelivered
            self._process_events(connection, math.inf)
        if self.state.is_connected:
            self._report_disconnect(failure)
        elif self._reconnect.record_connect_failure(failure):
            detail = f"cannot connect to {self.config.endpoint.address}: {failure.reason}"
            self._problems.report("broker_unreachable", detail, self.config.name)
        self._connection, self._connected_at = None, -math.inf
        self._cancel_timers()
        self._outbox.detach()
        self._transition(SessionEvent.CONNECTION_LOST)  # the owner completes its messages
        self.acks.handle_disconnect()
        self._connect_timer.schedule_after(self._reconnect.take_retry_delay())

    def _report_disconnect(self, failure: ConnectionFailure) -> None:
        now = self._loop.time()
        if not self.config.name and self._log_limiter.try_acquire(now):
            log.warning("disconnected", reason=failure.reason)
        self._reconnect.record_disconnect(now - self._connected_at, now)
        if self._reconnect.is_client_id_conflict_likely(now):
            self._problems.report(
                "client_id_in_use",
                "the broker keeps closing the connection. Either another client uses the client "
                f"id {self.config.client_id} (give each daemon its own --client-id), or a packet "
                "exceeds the broker's size limit (set --max-packet-size)",
                self.config.name,
            )

    def _cancel_timers(self) -> None:
        self._probe.stop()
        for timer in (
            self._connect_timer,
            self._connack_timer,
            self._keepalive_timer,
            self._redelivery_timer,
        ):
            timer.cancel()
