"""The main session, and a second one that gives safety topics a broker queue of their own.

A broker drops whatever overflows a session's queue. The main session subscribes to every topic, and
the safety session again to the safety sensors and the panels; `stream_merger.py` joins the two.
"""

import asyncio
import math
from collections.abc import Callable, Iterable
from typing import Literal

from edged.engine.topics import TopicMap
from edged.mqtt.framing import MessageReceived
from edged.mqtt.outbox import Outbox
from edged.mqtt.session import MqttSession, SessionConfig
from edged.mqtt.session_state import SessionState
from edged.mqtt.stream_merger import StreamMerger
from edged.problems import ProblemKind, ProblemRegistry
from edged.scheduling import Timer
from edged.storage.commit_policy import CommitPriority
from edged.storage.commit_scheduler import CommitScheduler
from edged.storage.records import MERGER_KEY, QOS_0_KEY, SessionKeys, WriteBatch

SAFETY_SESSION_NAME = "safety"
LIVE_HOLD_SECONDS = 0.05  # how long a sensor's standby copy waits for the main session
BACKLOG_HOLD_SECONDS = 1.0
MAX_RELEASE_SECONDS = 0.02  # then PUBACKs are read, so that a full send window delays no alert
PANEL_HOLD_SECONDS = 1.0  # or until the end of the main session's backlog
SAFETY_BACKLOG_TIMEOUT_SECONDS = 2.0  # after the main session is ready
CHECK_INTERVAL_SECONDS = 1.0
SAFETY_OUTAGE_SECONDS = 10.0  # after this, the main session replaces the safety session's backlog
MAX_QOS_0_OUTAGE_SECONDS = 10.0
LOSS_REPORT_SECONDS = 600.0
QUEUE_ADVICE = "install config/mosquitto/durable.conf, or the same settings on another broker"


class UnloggedProblems(ProblemRegistry):
    """The safety session's problems, which mostly repeat those of the main session."""

    def __init__(self) -> None:
        super().__init__()
        self.details: dict[ProblemKind, str] = {}

    def report(self, kind: ProblemKind, detail: str, subject: str = "", **_: object) -> None:
        self.details[kind] = detail

    def clear(self, kind: ProblemKind, subject: str = "") -> None:
        self.details.pop(kind, None)


class SessionPair:
    """`on_state_change` gets the main session's states, and READY after both backlogs."""

    def __init__(
        self,
        config: SessionConfig,
        outbox: Outbox,
        commits: CommitScheduler,
        problems: ProblemRegistry,
        on_message: Callable[[MessageReceived], None],
        on_state_change: Callable[[SessionState], None],
    ) -> None:
        self.is_ready = False
        self._commits = commits
        self._problems = problems
        self._on_message = on_message
        self._on_state_change = on_state_change
        self._loop = asyncio.get_running_loop()
        self.main = MqttSession(
            config, outbox, commits, problems, self._receive_main, self._handle_main_state
        )
        self._safety_problems = unlogged = UnloggedProblems()
        self._outbox = outbox
        self._safety_outbox = Outbox(commits, unlogged, outbox.configured_max_bytes)
        client_id = f"{config.client_id}-{SAFETY_SESSION_NAME}"
        self._safety = MqttSession(
            config._replace(client_id=client_id, will=None, name=SAFETY_SESSION_NAME),
            self._safety_outbox,
            commits,
            unlogged,
            self._receive_safety,
            self._handle_safety_state,
        )
        saved = commits.get_record(MERGER_KEY)
        self._merger = merger = StreamMerger(saved, on_message, self._safety.complete_message)
        self.main.on_probe_returned = self._handle_main_probe
        self.main.on_queue_overflow = self._report_overflow
        self._safety.on_probe_returned = merger.main_tokens.discard_before
        self._roles: TopicMap[Literal["sensor", "panel"]] = TopicMap()
        self._is_safety_started = False
        self._safety_ready_at = self._loop.time()  # when it last was ready, or not needed
        self._hold_timer = Timer(self._release_held)
        self._panel_timer = Timer(self._release_panel_copies)
        self._ready_timer = Timer(self._become_ready)
        self._check_timer = Timer(self._run_checks)
        self._loss_timer = Timer(lambda: problems.clear("suspected_loss"))
        commits.collectors.append(self._collect_merger)

    @property
    def unacknowledged_count(self) -> int:
        sessions = self.main, self._safety
        return sum(len(session.acks.pending) for session in sessions) + len(self._merger.held)

    def set_filters(
        self,
        filters: Iterable[str],
        sensor_filters: Iterable[str],
        panel_filters: Iterable[str],
        refresh: Iterable[str] = (),
    ) -> None:
        """`filters` includes the other two, which are those of the safety session."""
        self._roles = TopicMap()
        for topic_filter in sensor_filters:
            self._roles.add(topic_filter, "sensor")
        for topic_filter in panel_filters:
            self._roles.add(topic_filter, "panel")
        self.main.set_filters(filters, refresh)
        self._safety.set_filters(self._roles.filters)
        self._start_safety_session()

    def resynchronize(self) -> None:
        """Become ready again once the messages that wait in the broker have been read."""
        self._safety.resynchronize()
        self.main.resynchronize()

    def report_outage(self, seconds: float) -> None:
        """Report a suspected loss if alarms sent in an outage of `seconds` were not queued."""
        if seconds > MAX_QOS_0_OUTAGE_SECONDS and self._commits.get_record(QOS_0_KEY):
            self._report_loss(
                f"edged received nothing for {seconds:,.0f} s, and safety sensors publish at "
                f"QoS 0, which a broker does not queue by default; {QUEUE_ADVICE}"
            )

    def stop_receiving(self) -> None:
        self.main.stop_receiving()
        self._safety.stop_receiving()
        for timer in (self._hold_timer, self._panel_timer, self._check_timer):
            timer.cancel()

    def close(self) -> None:
        self._safety.close()
        self.main.close()

    def _start_safety_session(self) -> None:
        """A stored session is resumed even without filters, so that it is unsubscribed."""
        stored_filters = self._commits.get_record(SessionKeys(SAFETY_SESSION_NAME).filters) or ()
        is_needed = self._roles.filters or len(stored_filters) > 1
        if is_needed and self.main.state.is_connected and not self._is_safety_started:
            self._is_safety_started, self._safety_ready_at = True, self._loop.time()
            self._safety.connect()
            self._check_timer.schedule_after(CHECK_INTERVAL_SECONDS)

    def _receive_main(self, message: MessageReceived) -> None:
        if message.retained or not self._roles.match(message.topic):
            self._on_message(message)
        else:
            self._merger.receive_main_copy(message, self._loop.time())
            self._commits.set_record(QOS_0_KEY, not (message.packet_id or message.is_redelivery))

    def _receive_safety(self, message: MessageReceived) -> bool:
        """Return True if the merger completes `message`. Only the main session applies retained
        messages, and it subscribes again if they were dropped."""
        merger, now = self._merger, self._loop.time()
        if message.retained or not (roles := self._roles.match(message.topic)):
            return False
        if "sensor" not in roles:
            merger.receive_panel_copy(message, now, now + PANEL_HOLD_SECONDS)
            if merger.panel_copies:
                self._commits.request_commit()
                self._schedule_panel_release()
            return False
        is_live = self.main.state is SessionState.READY
        deadline = now + (LIVE_HOLD_SECONDS if is_live else BACKLOG_HOLD_SECONDS)
        merger.receive_sensor_copy(message, now, deadline)
        if merger.held and deadline < self._hold_timer.deadline:
            self._hold_timer.schedule_at(deadline)
        return True

    def _release_held(self) -> None:
        held, now = self._merger.held, self._loop.time()
        count = len(held)
        self._outbox.prefers_overflow = self.main.state is SessionState.READY
        while held and held[0].deadline <= now and self._loop.time() < now + MAX_RELEASE_SECONDS:
            self._merger.release_first(now)
        is_unfinished = bool(held) and held[0].deadline <= now
        if not is_unfinished:  # a live copy can be due before the backlog's copies ahead of it
            self._merger.release_due(held, now, now)
        self._outbox.prefers_overflow = False
        if len(held) < count:
            self._commits.request_commit()  # their acknowledgements have already waited
        deadlines = [now] if is_unfinished else (copy.deadline for copy in held)
        self._hold_timer.schedule_at(min(deadlines, default=math.inf))

    def _release_panel_copies(self) -> None:
        if self.main.state in (SessionState.READY, SessionState.DISCONNECTED):
            now = self._loop.time()
            self._merger.release_due(self._merger.panel_copies, now, now)
        self._schedule_panel_release()

    def _schedule_panel_release(self) -> None:
        if (copies := self._merger.panel_copies) and not self._panel_timer.is_scheduled:
            earliest = self._loop.time() + LIVE_HOLD_SECONDS
            self._panel_timer.schedule_at(max(copies[0].deadline, earliest))

    def _handle_main_state(self, state: SessionState) -> None:
        if state is SessionState.READY:
            self._ready_timer.schedule_after(SAFETY_BACKLOG_TIMEOUT_SECONDS)
            if not self._is_safety_started or self._safety.state is SessionState.READY:
                self._become_ready()
            return
        self.is_ready = False
        self._ready_timer.cancel()
        if state is SessionState.SYNCHRONIZING:
            self._safety.copy_negotiation(self.main)
            self._start_safety_session()
        self._on_state_change(state)

    def _handle_safety_state(self, state: SessionState) -> None:
        merger = self._merger
        is_proven = state is SessionState.READY and "deaf" not in self._safety_problems.details
        self._outbox.overflow = self._safety_outbox if is_proven else None
        if state is SessionState.READY:
            merger.is_safety_backlog_obsolete = False
            if self._ready_timer.is_scheduled:
                self._become_ready()
        elif state in (SessionState.DISCONNECTED, SessionState.CLOSED):
            merger.release_due(merger.held, math.inf, self._loop.time())

    def _become_ready(self) -> None:
        """A copy that still waits was dropped from the main session's backlog."""
        self._ready_timer.cancel()
        for queue in (self._merger.panel_copies, self._merger.held):
            self._merger.release_due(queue, math.inf, self._loop.time())
        self.is_ready = True
        self._on_state_change(SessionState.READY)

    def _handle_main_probe(self, sent_at: float) -> None:
        if self._merger.safety_tokens.discard_before(sent_at):
            self._report_overflow()

    def _report_overflow(self) -> None:
        self._report_loss(
            "the broker appears to have dropped messages for edged. Safety and water sensors and "
            f"the panel have their own queue, but other sensors do not; {QUEUE_ADVICE}"
        )

    def _report_loss(self, detail: str) -> None:
        self._problems.report("suspected_loss", detail, level="warning")
        self._loss_timer.schedule_after(LOSS_REPORT_SECONDS)

    def _run_checks(self) -> None:
        self._check_timer.schedule_after(CHECK_INTERVAL_SECONDS)
        merger, now = self._merger, self._loop.time()
        for session, tokens in (
            (self.main, merger.safety_tokens),
            (self._safety, merger.main_tokens),
        ):
            if tokens.get_oldest_time() < now - CHECK_INTERVAL_SECONDS:
                session.send_probe()  # its return proves that the awaited copies are lost
        stored = self._commits.get_record(MERGER_KEY)
        if stored and stored["safety"] and not merger.safety_tokens:
            self._commits.request_commit(CommitPriority.ROUTINE)
        self._check_safety_session(now)

    def _check_safety_session(self, now: float) -> None:
        main_kinds = {kind for kind, _ in self._problems.get_all()} | {
            "session_lost",
            "prefix_in_use",
        }
        details = [d for kind, d in self._safety_problems.details.items() if kind not in main_kinds]
        if self._safety.state.is_connected and not details:
            self._safety_ready_at = now
            self._problems.clear("no_safety_session")
        elif not self.main.state.is_connected:
            self._safety_ready_at = now
        elif now - self._safety_ready_at > SAFETY_OUTAGE_SECONDS:
            if not self._safety.state.is_connected:  # its tokens would grow without limit
                self._merger.is_safety_backlog_obsolete = True
                self._merger.main_tokens.discard_before(math.inf)
            self._problems.report(
                "no_safety_session",
                "safety alarms share one broker queue with all other messages, because the client "
                f"{self._safety.config.client_id} does not work: {(*details, 'no answer')[0]}",
                level="warning",
            )

    def _collect_merger(self, _batch: WriteBatch) -> None:
        if self._is_safety_started:
            self._commits.set_record(MERGER_KEY, self._merger.to_record())
