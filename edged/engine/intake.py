"""Decides in which order, and at which times, messages reach the channels.

A live message applies at once. Retained messages have no order, so they are applied together. A
backlog applies in order, and each of its messages may date from any time in the outage. While it
arrives, an alert that time alone would raise is deferred for a few seconds, because the next
message may be the clear or the disarm.
"""

from dataclasses import replace
from math import inf

from edged.config.entities import TOPIC_PREFIX
from edged.config.values import OFF, ON
from edged.engine.decoder import NonValue, Payload
from edged.engine.evaluator import Deferral, Evaluator
from edged.engine.events import FiltersChanged
from edged.engine.input_channel import InputChannel, Outage
from edged.engine.readings import TRANSIENT_CHANGE, Change, Reading
from edged.engine.routing import Route, build_routes
from edged.engine.sensor import SensorState

# Retained messages this close together are the replay of one subscription.
RETAINED_BURST_SECONDS = 1.0
MAX_BUFFERED_RETAINED_COUNT = 10_000
MAX_BUFFERED_RETAINED_BYTES = 4 << 20
# An alert is deferred until the backlog has been idle this long, and in total for at most twice it.
MAX_BACKLOG_IDLE_SECONDS = 5.0
MAX_DEFERRAL_SECONDS = 10.0

Readings = list[tuple[InputChannel, Reading]]


class Intake:
    def __init__(self, evaluator: Evaluator, now: float, has_history: bool) -> None:
        self.revision = 0
        self._evaluator = evaluator
        self._state = state = evaluator.state
        self.routes = build_routes(state)
        self._has_history = has_history  # a new home has no timers to catch up on
        self._retained: dict[str, Payload] = {}
        self._retained_bytes = 0
        self._retained_at = now
        self._retained_alarms: dict[InputChannel, Reading] = {}
        self._outage: Outage | None = None
        self._mode_before_outage: str | None = None
        self._backlog_active_at = now
        self._deferred_since = inf

    @property
    def wake_at(self) -> float:
        next_deadline = self._state.scheduler.next_deadline
        if not self._outage:
            return self._retained_at if self._retained else next_deadline
        is_waiting = self._retained or self._retained_alarms or self._state.is_supervision_dirty
        if self._evaluator.deferred:
            return self._get_deferral_end()
        return min(next_deadline, self._get_deferral_end()) if is_waiting else next_deadline

    def get_max_message_age(self, now: float) -> float:
        """Return how long ago a message that arrives now can have been sent."""
        return now - self._outage.start if self._outage else 0.0

    def _get_deferral_end(self) -> float:
        idle_end = self._backlog_active_at + MAX_BACKLOG_IDLE_SECONDS
        return min(idle_end, self._deferred_since + MAX_DEFERRAL_SECONDS)

    def get_deferral(self, now: float, deferral: Deferral = Deferral.ALL) -> Deferral:
        """Return `deferral` while a backlog may still be arriving, and else none."""
        if not self._outage:
            return Deferral.NONE
        return deferral if now < self._get_deferral_end() else Deferral.NONE

    def begin_backlog(self, now: float, since: float) -> None:
        state = self._state
        self._backlog_active_at = max(now, self._backlog_active_at)
        if not self._outage:
            self._outage, state.is_backlog = Outage(since, state.wall_offset), True
            self._mode_before_outage = state.panel.current if state.panel else None
            self._evaluator.propagator.update_inactivity(since)

    def end_backlog(self, now: float) -> None:
        state, evaluator = self._state, self._evaluator
        self._backlog_active_at = now
        self._apply_retained(now)
        self._apply_retained_alarms(now)
        self._settle_backlog()
        is_long = self._outage and now - self._outage.start > MAX_DEFERRAL_SECONDS
        if is_long and state.panel and state.panel.is_pending:
            # The panel's own entry delay is still running, so the trips are recent.
            evaluator.run_timers(now, Deferral.CONFIRMED)
            for name in state.intrusion_alerts:
                state.alerts[name][1].restart_confirm(now)
        evaluator.run_timers(now)
        self._outage, state.is_backlog, self._deferred_since = None, False, inf
        evaluator.propagator.update_inactivity(now)
        evaluator.evaluate_changes(now)
        self._has_history = True

    def receive(self, topic: str, payload: bytes, now: float, retained: bool) -> None:
        if bridge := self._state.zigbee.bridges_by_topic.get(topic):
            self._apply_device_list(bridge, payload, now, retained)
            return
        if not (routes := self.routes.match(topic)):
            return
        message = Payload(payload)
        # Entities keep changing while the broker is down, which must not extend the deferral.
        if self._outage and not topic.startswith(TOPIC_PREFIX):
            self._backlog_active_at = now
        if retained:
            self._buffer_retained(topic, message, now)
            return
        self.catch_up(now)
        readings = self._decode(routes, message, now, retained=False)
        if self._outage:
            self._apply_backlog_readings(readings, now)
            return
        for channel, reading in readings:
            if change := channel.apply_reading(reading, self._state.time):
                self._propagate(channel, change)
        self._evaluator.evaluate_changes(now)

    def catch_up(self, now: float) -> None:
        if self._retained:
            self._apply_retained(now)
        self._has_history = True
        if not self._outage:
            self._evaluator.run_timers(now)
            return
        deferral = self.get_deferral(now)
        if deferral is Deferral.NONE:
            self._apply_retained_alarms(now)
            self._settle_backlog()
        self._evaluator.run_timers(now, deferral)
        self._deferred_since = min(now, self._deferred_since) if self._evaluator.deferred else inf

    def _apply_backlog_readings(self, readings: Readings, now: float) -> None:
        panel = self._state.panel
        was_triggered = panel is not None and panel.is_triggered
        for channel, reading in readings:
            pending = self._retained_alarms.get(channel)
            is_superseded = (
                pending and isinstance(reading.value, str) and reading.value != pending.value
            )
            if is_superseded or channel.could_raise_alarm(reading):
                self._apply_retained_alarms(now)  # the older readings come first
            self._apply(channel, reading)
        self._evaluator.evaluate_changes(now, self.get_deferral(now, Deferral.CONFIRMED))
        if panel and panel.is_triggered and not was_triggered:
            # The panel's entry delay ran out, so no later disarm calls the alert off.
            self._settle_backlog()
            self._evaluator.run_timers(now)

    def _settle_backlog(self) -> None:
        for sensor in self._state.sensors.values():
            if change := sensor.alarm.settle_backlog(self._state.time):
                self._evaluator.propagator.apply_change(sensor, change, self._state.time)

    def _buffer_retained(self, topic: str, message: Payload, now: float) -> None:
        is_new_burst = not self._outage and now > self._retained_at + RETAINED_BURST_SECONDS
        is_full = len(self._retained) >= MAX_BUFFERED_RETAINED_COUNT
        if is_new_burst or is_full or self._retained_bytes >= MAX_BUFFERED_RETAINED_BYTES:
            self.catch_up(now)
        self._retained[topic] = message
        self._retained_bytes += message.size
        self._retained_at = now
        self.revision += 1

    def _apply_retained(self, now: float) -> None:
        if not self._retained:
            return
        messages, self._retained, self._retained_bytes = self._retained, {}, 0
        if not self._outage:
            now = self._retained_at
        if self._has_history:
            self._evaluator.run_timers(now, Deferral.ALL)
        readings: Readings = []
        for topic in sorted(messages):
            readings += self._decode(self.routes.match(topic), messages[topic], now, retained=True)
        # Among one sensor's topics, an alarm outweighs a clear.
        in_alarm = {channel for channel, reading in readings if reading.value == ON}
        for channel, reading in readings:
            if reading.value == OFF and channel in in_alarm:
                continue
            pending = self._retained_alarms.get(channel)
            if pending and isinstance(reading.value, str) and reading.value != pending.value:
                self._apply_retained_alarms(now)
            if channel.could_raise_alarm(reading):
                self._retained_alarms[channel] = reading
            elif not self._is_stale_clear(channel, reading):
                self._apply(channel, reading)
        # In a backlog, a live message may have arrived ahead of the retained disarm.
        if not self._outage:
            self._apply_retained_alarms(now)

    def _is_stale_clear(self, channel: InputChannel, reading: Reading) -> bool:
        """A retained clear with no newer time never cancels a live alarm before its alert."""
        if not (
            isinstance(channel, SensorState) and channel.is_retained_clear_of_live_alarm(reading)
        ):
            return False
        component = self._state.component_of_sensor.get(channel.name)
        alerts = component.alerts if component else ()
        own = [alert for alert in alerts if channel.name in alert.model.sensors]
        if not self._state.has_inference:
            # No alert is ever sent, so the backstop's time stands in for it.
            sounded = self._state.time - channel.since
            return any(
                sounded < backstop.rule.duration for a in own for backstop in a.backstops[:1]
            )
        return bool(own) and not any(alert.is_announced(channel.name) for alert in own)

    def _apply_retained_alarms(self, now: float) -> None:
        if not self._retained_alarms:
            return
        state, alarms, self._retained_alarms = self._state, self._retained_alarms, {}
        if not self._outage:
            if self._has_history:
                self._evaluator.run_timers(now)
            state.time = max(now, state.time)
        panel = state.panel
        stayed_armed = (
            self._outage and panel and panel.is_armed and panel.current == self._mode_before_outage
        )
        for channel, reading in alarms.items():
            # A contact that was closed before the outage has opened while the home was armed.
            is_edge = isinstance(channel, SensorState) and channel.traits.is_edge_triggered
            is_opening = is_edge and stayed_armed and channel.value == OFF
            self._apply(channel, replace(reading, retained=False) if is_opening else reading)
        self._evaluator.evaluate_changes(now, self.get_deferral(now, Deferral.CONFIRMED))

    def _decode(
        self, routes: list[Route], message: Payload, now: float, retained: bool
    ) -> Readings:
        """Return the readings in `message`. Availability is applied at once."""
        readings: Readings = []
        for channel, availability, signals, has_value in routes:
            if availability:
                self._propagate(channel, channel.apply_availability(availability, message, now))
                continue
            if has_value:
                reading = channel.decode(message, now, retained, self._outage)
            else:
                event_time = self._outage.start if self._outage else now
                reading = Reading(NonValue.NOTHING, event_time, now, retained)
            if reading is None:
                continue
            if signals:
                assert isinstance(channel, SensorState)
                reading.signals = channel.signals.decode(message, signals)
            readings.append((channel, reading))
        return readings

    def _apply_device_list(self, bridge: str, payload: bytes, now: float, retained: bool) -> None:
        state = self._state
        if not retained:
            self.catch_up(now)
        if not state.zigbee.apply_device_list(
            bridge, payload, lambda t: bool(self.routes.match(t))
        ):
            return
        self.revision += 1
        state.dirty_records[state.zigbee], state.is_supervision_dirty = None, True
        state.scheduler.schedule(None, now)
        for name, sensor in state.sensors.items():
            if sensor.is_removed != state.zigbee.is_removed(name):
                sensor.is_removed = not sensor.is_removed
                self._propagate(sensor, TRANSIENT_CHANGE)
        filters, self.routes = self.routes.filters, build_routes(state)
        if self.routes.filters != filters:
            self._evaluator.events.emit(FiltersChanged())

    def _apply(self, channel: InputChannel, reading: Reading) -> None:
        self._propagate(channel, channel.apply_reading(reading, self._state.time))

    def _propagate(self, channel: InputChannel, change: Change | None) -> None:
        if change:
            self.revision += change.is_persistent
            self._evaluator.propagator.apply_change(channel, change, self._state.time)
