"""One home's whole behaviour: given messages and the time, it returns what to publish."""

from collections.abc import Mapping

from edged.config.schema import Home
from edged.engine.alert_text import Text
from edged.engine.arming import VERIFIED_KEY, is_arming_command, refuse_late_command
from edged.engine.commands import execute_command
from edged.engine.decoder import DecodeError, Payload
from edged.engine.evaluator import Deferral, Evaluator
from edged.engine.event_buffer import EventBuffer
from edged.engine.events import LocalEvent, Publications
from edged.engine.home_state import HomeState, Hypothesis, Problem
from edged.engine.intake import Intake
from edged.engine.payloads import AlertPayload, HomeStatus, ProtectionPayload
from edged.engine.records import CLOCK_KEY, Record, RecordChanges
from edged.engine.renames import apply_sensor_renames
from edged.engine.status import build_status
from edged.errors import InputError

MAX_COMMAND_BYTES = 4096


class Engine:
    """`now` is in seconds, on a timeline that never steps or goes back, even across restarts.

    `now + wall_offset` is Unix time. `epoch` is part of every id. `saved` holds the records of an
    earlier engine, whose home may have differed, and `stopped_at` is the last time at which that
    one is known to have been receiving. Without `inference`, the engine tracks sensors and context
    but computes no posterior. With `trace`, `take_events` also reports their changes.
    Without `publishes_drift`, time alone causes an evaluation only where a threshold could be
    crossed. Alerts and advisories are the same, but a posterior may be out of date between them.
    """

    def __init__(
        self,
        home: Home,
        now: float,
        *,
        prefix: str = "edged",
        epoch: str = "0",
        wall_offset: float = 0.0,
        saved: Mapping[str, Record] | None = None,
        stopped_at: float | None = None,
        hypothesis: Hypothesis | None = None,
        inference: bool = True,
        trace: bool = False,
        publishes_drift: bool = True,
    ) -> None:
        self.home = home
        # A history has a `verified` mark in place of each code, which only a replay may trust.
        self.is_replay = False
        self._events = events = EventBuffer(f"{prefix}/{home.name}/")
        self.command_topic = events.base_topic + "command"
        saved, assumed = saved or {}, hypothesis.causes if hypothesis else {}
        state = self.state = HomeState(
            home, now, wall_offset, saved.get(CLOCK_KEY), assumed, inference
        )
        state.publishes_drift, state.has_supervision = publishes_drift, hypothesis is None
        self._started_at = now
        self._stopped_at = (
            state.time if stopped_at is None else min(now, max(stopped_at, state.time))
        )
        self._evaluator = Evaluator(state, events, epoch, trace)
        self._evaluator.restore(
            apply_sensor_renames(saved, state.sensors), now - self._stopped_at, now
        )
        if hypothesis:
            self._evaluator.propagator.apply_hypothesis(hypothesis)
        self._intake = Intake(self._evaluator, now, has_history=bool(saved))

    @property
    def epoch(self) -> str:
        return self._evaluator.publisher.epoch

    @epoch.setter
    def epoch(self, epoch: str) -> None:
        self._evaluator.publisher.epoch = epoch

    @property
    def revision(self) -> int:
        """The number of messages and commands that changed something that a replay needs."""
        return self._intake.revision

    @property
    def filters(self) -> list[str]:
        responder = self._evaluator.responder
        return [
            *self._intake.routes.filters,
            *self.state.zigbee.bridges_by_topic,
            *(responder.actions.verify_routes.filters if responder else ()),
            self.command_topic,
        ]

    @property
    def safety_filters(self) -> list[str]:
        """The topic filters of the safety and water sensors."""
        sensors = (s for s in self.state.sensors.values() if s.traits.is_safety_critical)
        resolve_topic = self.state.zigbee.resolve_topic
        patterns = (resolve_topic(s.name, pattern) for s in sensors for pattern in s.source.topic)
        return list(dict.fromkeys(patterns))

    @property
    def panel_filters(self) -> list[str]:
        return list(self.state.panel.source.topic) if self.state.panel else []

    @property
    def paused(self) -> bool:
        return self.state.is_backlog

    @property
    def wall_offset(self) -> float:
        return self.state.wall_offset

    @property
    def wake_at(self) -> float:
        """When to call `advance`, if no message comes first."""
        return self._intake.wake_at

    def receive(
        self, topic: str, payload: bytes, now: float, retained: bool = False
    ) -> Publications:
        """Bad input is counted and logged, never raised. Alerts come first in the result."""
        if topic == self.command_topic:
            return self._receive_command(payload, now, retained)
        self._intake.receive(topic, payload, now, retained)
        responder = self._evaluator.responder
        if responder and not retained and responder.actions.receive(topic, payload):
            self._intake.revision += 1
            self._intake.catch_up(now)
        return self._events.take_publications()

    def advance(self, now: float) -> Publications:
        self._intake.catch_up(now)
        return self._events.take_publications()

    def pause(self, now: float | None = None, since: float | None = None) -> None:
        """Treat the messages from now until `resume` as a backlog, sent at any time after `since`.

        Call it when messages stop arriving, and again when the backlog is about to arrive. Timers
        keep running, but for a few seconds after each call they raise no alert.
        """
        time = self.state.time
        now = max(time, self._started_at) if now is None else now
        if since is None:
            since = self._stopped_at if time <= self._started_at else now
        self._intake.begin_backlog(now, since)

    def resume(self, now: float) -> Publications:
        """Call once the backlog and the retained messages have been received."""
        self._intake.end_backlog(now)
        return self._events.take_publications()

    def execute_command(self, command: object, now: float) -> tuple[str, Publications]:
        """Return what was done and what to publish. Raises InputError if it is refused."""
        self._intake.catch_up(now)
        reply = execute_command(self._evaluator, command, now)
        self._intake.revision += 1
        self._evaluator.evaluate_changes(now, self._intake.get_deferral(now, Deferral.CONFIRMED))
        return reply, self._events.take_publications()

    def set_problem(self, key: str, problem: Problem | None, now: float) -> None:
        """Report a fault outside the engine as trouble, or with None its end, at the next wake."""
        problems = self.state.problems
        if problems.get(key) != problem:
            problems.pop(key, None)
            problems.update({key: problem} if problem else {})
            self.state.scheduler.schedule(None, now)

    def set_wall_offset(self, offset: float, now: float) -> None:
        self.state.set_wall_offset(offset, now)

    def get_retained(self, now: float) -> Publications:
        """Return every retained message, for a broker that may have lost them."""
        self._evaluator.initialize_posteriors()
        publisher = self._evaluator.publisher
        for _, alert in self.state.alerts.values():
            publisher.publish_state(alert, now, force=True)
            publisher.publish_latest_alert(alert.name)
        publisher.publish_protection(self._evaluator.supervisor.compute_protection(), force=True)
        self._evaluator.panel_publisher.publish(force=True)
        for sensor in self.state.sensors.values():
            publisher.publish_health(sensor, now, force=True)
        return self._events.take_publications()

    def get_status(self, now: float) -> HomeStatus:
        self._evaluator.initialize_posteriors()
        return build_status(self.state, self._evaluator.supervisor, now)

    def get_latest_alerts(self) -> dict[str, AlertPayload]:
        return self._evaluator.publisher.get_latest_alerts()

    def get_protection(self) -> ProtectionPayload:
        return self._evaluator.supervisor.compute_protection()

    def get_records(self) -> dict[str, Record]:
        return self.state.to_records(
            (*self.state.iterate_persistent(), *self._evaluator.iterate_persistent())
        )

    def take_changes(self) -> RecordChanges:
        """Return the records that changed. Steps follow from them, so a step alone changes none."""
        state = self.state
        if not (dirty := state.dirty_records):
            return RecordChanges({}, False)
        state.dirty_records = {}
        records = state.to_records((*dirty, *state.tracked_components))
        return RecordChanges(records, any(item.is_urgent for item in dirty))

    def take_events(self) -> list[LocalEvent]:
        return self._events.take_local_events()

    def parse_command(self, payload: bytes, now: float, retained: bool) -> object:
        """Return the command in an MQTT message. Raises InputError if it must not be executed."""
        if retained:
            raise InputError("a retained command would act again at every start; clear it")
        if len(payload) > MAX_COMMAND_BYTES:
            raise InputError(f"a command is at most {MAX_COMMAND_BYTES} bytes")
        try:
            command = Payload(payload).parse_json()
        except DecodeError as error:
            raise InputError(str(error)) from None
        if not is_arming_command(command):
            return command
        refuse_late_command(self._evaluator, self._intake.get_max_message_age(now), now)
        return command if self.is_replay else {**command, VERIFIED_KEY: False}

    def publish_reply(self, is_ok: bool, detail: str, now: float) -> Publications:
        """Answer a command that was received over MQTT."""
        if not is_ok:
            name = self.home.name
            self._events.log_throttled(now, "warning", "command refused", name, why=detail)
        self._evaluator.publisher.publish_reply(is_ok, detail)
        return self._events.take_publications()

    def publish_urgent_trouble(self, text: Text, now: float) -> Publications:
        """Send one advisory of an event that has no duration, unlike that of `set_problem`."""
        self._evaluator.publisher.publish_advisory("trouble", text, (), now, is_urgent=True)
        return self._events.take_publications()

    def _receive_command(self, payload: bytes, now: float, retained: bool) -> Publications:
        if not payload:
            return []
        try:
            command = self.parse_command(payload, now, retained)
            reply, publications = self.execute_command(command, now)
        except InputError as error:
            return self.publish_reply(False, str(error), now)
        self._events.log("info", "command", done=reply)
        return publications + self.publish_reply(True, reply, now)
