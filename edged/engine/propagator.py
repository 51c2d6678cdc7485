"""The one place where a change of one state object reaches the others.

Changes flow one way: from a channel to its component, its backstops and its priors, and on to the
`dirty_` sets of `HomeState`, which the evaluator empties.
"""

from collections.abc import Iterable, Mapping
from math import inf

from edged.config.panel_modes import PENDING
from edged.engine.below_threshold import ADVISORY_DELAY_SECONDS
from edged.engine.component import ComponentState
from edged.engine.context import ContextState
from edged.engine.event_buffer import EventBuffer
from edged.engine.events import (
    ContextChanged,
    IncidentAcknowledged,
    PriorChanged,
    SensorChanged,
    SensorSnapshot,
)
from edged.engine.home_state import COMPONENT_TIMER_RANK, HomeState, Hypothesis
from edged.engine.input_channel import InputChannel
from edged.engine.panel import PanelState
from edged.engine.prior import CausePrior
from edged.engine.readings import PERSISTENT_CHANGE, TRANSIENT_CHANGE, Change
from edged.engine.records import Record
from edged.engine.sensor import SensorState


class Propagator:
    def __init__(self, state: HomeState, events: EventBuffer, trace: bool) -> None:
        self._state = state
        self._events = events
        self._snapshots: dict[str, SensorSnapshot] | None = {} if trace else None
        self._priors_by_context: dict[str, list[tuple[ComponentState, CausePrior]]] = {}
        for component, prior in state.iterate_priors():
            conditions = (entry.conditions for entry in prior.model.spec.when)
            for name in dict.fromkeys(name for entry in conditions for name in entry):
                self._priors_by_context.setdefault(name, []).append((component, prior))

    def restore(self, saved: Mapping[str, Record], downtime: float, now: float) -> None:
        state, time = self._state, self._state.time
        for item in state.iterate_persistent():
            if item.key in saved:
                item.restore(saved[item.key])
        for channel in (*state.contexts.values(), *state.sensors.values()):
            channel.discount_downtime(downtime, now)
        for name, context in state.contexts.items():
            state.context_values[name] = context.current
            self._trace(ContextChanged(time, name, context.current))
        for component, prior in state.iterate_priors():
            self._update_prior(component, prior, None, time)
        for sensor in state.sensors.values():
            sensor.is_removed = state.zigbee.is_removed(sensor.name)
            self.apply_change(sensor, TRANSIENT_CHANGE, time)
        for component, alert in state.alerts.values():
            alert.is_walk_test = state.walk_test.is_running
            for backstop in alert.backstops:
                backstop.start(state.context_values, component.findings, time)
        for context in state.contexts.values():
            self.apply_change(context, context.advance(time), time)
        state.dirty_health = dict.fromkeys(state.sensors.values())
        state.scheduler.schedule(state.exit, time if state.exit.door else inf)
        state.scheduler.schedule(state.walk_test, state.walk_test.ends_at)
        # The first evaluation waits for a timer, so that retained messages can arrive before it.
        state.dirty_components.clear()
        for component in state.components if state.has_inference else ():
            state.scheduler.schedule(component, time, COMPONENT_TIMER_RANK)
        state.scheduler.schedule(None, time)

    def apply_hypothesis(self, hypothesis: Hypothesis) -> None:
        state, time = self._state, self._state.time
        for name, context in state.contexts.items():
            change = context.set_hypothetical_value(hypothesis.context.get(name), time)
            self.apply_change(context, change, time)
        for name, value in hypothesis.sensors.items():
            sensor = state.sensors[name]
            self.apply_change(sensor, sensor.set_hypothetical_value(value, time), time)

    def apply_change(self, channel: InputChannel, change: Change | None, now: float) -> None:
        """Propagate `change`, which an operation on `channel` returned."""
        if change is None:
            return
        assert isinstance(channel, SensorState | ContextState)
        state = self._state
        if change.is_persistent:
            state.dirty_records[channel] = None
        if change.error:
            fields = {"why": change.error, "count": channel.unreadable_count}
            self._events.log_throttled(now, "warning", "unreadable payload", channel.name, **fields)
        if isinstance(channel, SensorState):
            self._propagate_sensor(channel, change, now)
        else:
            self._propagate_context(channel, change, now)
        state.scheduler.schedule(channel, channel.get_deadline(now))

    def _propagate_sensor(self, sensor: SensorState, change: Change, now: float) -> None:
        state, name = self._state, sensor.name
        component = state.component_of_sensor.get(name)
        is_trip = change.trip_time is not None
        for inactivity in state.inactivity_sensors:
            if inactivity is sensor:
                state.is_supervision_dirty = True
            elif name in inactivity.model.spec.sensors:
                self.apply_change(inactivity, inactivity.observe_member(sensor, change, now), now)
        if state.walk_test.is_running and (is_trip or change.is_bounce):
            state.walk_test.tested[name] = state.dirty_records[state.walk_test] = None
        if is_trip and component and sensor.traits.is_intrusion and self._is_exit(sensor, now):
            sensor.alarm.dismiss()
            change = PERSISTENT_CHANGE
        conditions = tuple(sensor.get_conditions(now))
        if conditions != state.sensor_conditions.get(name, ()):
            state.is_supervision_dirty = True
            state.dirty_health[sensor] = None
            state.sensor_conditions[name] = conditions
            if not conditions:
                del state.sensor_conditions[name]
        elif sensor.value is None or (change.is_new_value and change.previous_value is None):
            state.dirty_health[sensor] = None
            state.is_supervision_dirty |= change.is_new_value
        status = sensor.get_health(now)[0] if conditions or sensor.value is None else "ok"
        snapshots = self._snapshots
        if snapshots is not None and (snapshot := sensor.get_snapshot(status)) != snapshots.get(
            name
        ):
            snapshots[name] = snapshot
            self._events.emit(SensorChanged(now, name, snapshot))
        if component:
            has_new_evidence = component.update_sensor(sensor, status)
            if state.has_inference:
                self._propagate_alarm(component, sensor, change, has_new_evidence, now)
                if sensor.traits.is_safety_critical and state.panel and state.panel.is_triggered:
                    self._mark_intrusion_dirty()  # the alarm may explain the trigger

    def _mark_intrusion_dirty(self) -> None:
        state = self._state
        for name in state.intrusion_alerts:
            state.dirty_components[state.alerts[name][0]] = None

    def _propagate_alarm(
        self,
        component: ComponentState,
        sensor: SensorState,
        change: Change,
        has_new_evidence: bool,
        now: float,
    ) -> None:
        state, trip_time = self._state, change.trip_time
        if change.is_new_value or trip_time is not None:
            component.health.add_change(sensor, change, now)
        if component.is_dormant and not (state.is_backlog or component in state.dirty_components):
            state.schedule_component(component)  # for its health assessment
        elif trip_time is not None:
            component.trip_time = trip_time
            state.dirty_components[component] = None
        elif has_new_evidence or change.is_new_value:
            state.dirty_components[component] = None
        is_alarm = trip_time is not None or change.is_bounce
        is_exempt = change.span is not None and component.is_exempt_from_backstops(sensor)
        for alert in component.alerts:
            has_changed = False
            for backstop in alert.backstops:
                if backstop.is_enabled:
                    has_changed |= backstop.add_change(sensor, change, now, is_exempt)
            if is_alarm and not alert.incident_id and sensor.name in alert.model.sensors:
                is_guarded = sensor.traits.is_safety_critical or (
                    sensor.traits.is_intrusion
                    and state.panel is not None
                    and state.panel.is_armed
                    and not component.is_explained(sensor, alert)
                )
                if is_guarded and not alert.is_walk_test:
                    has_changed |= alert.below_threshold.add_alarm(sensor.name, now)
            if has_changed:
                state.dirty_records[alert] = state.dirty_components[component] = None

    def update_inactivity(self, changed_at: float) -> None:
        """Call when the panel's mode changes, and when a backlog begins or ends."""
        for sensor in self._state.inactivity_sensors:
            self.apply_change(sensor, sensor.observe_home(changed_at), self._state.time)

    def _is_exit(self, sensor: SensorState, now: float) -> bool:
        """Return whether the trip of `sensor` is withheld. Any other releases a withheld one."""
        state = self._state
        if sensor.model.spec.placement == "outdoors":
            return False  # the owner passes the porch and the gate after the door
        if state.exit.door:
            self.release_exit_door(now)
        elif state.exit.withhold_trip(sensor, now):
            state.dirty_records[state.exit] = None
            state.scheduler.schedule(state.exit, state.exit.get_deadline(now))
            self._withdraw_advisories(s for s in state.sensors.values() if s.traits.is_intrusion)
            return True
        return False

    def release_exit_door(self, now: float) -> None:
        state = self._state
        door = state.sensors.get(state.exit.door or "")
        state.exit.reset()
        state.dirty_records[state.exit] = None
        if door and not door.is_bypassed:
            self.apply_change(door, door.alarm.start_finding(now, now), now)

    def _withdraw_advisories(self, sensors: Iterable[SensorState]) -> None:
        names = {sensor.name for sensor in sensors}
        for _, alert in self._state.alerts.values():
            if alert.below_threshold.withdraw_pending(names):
                self._state.dirty_records[alert] = None

    def _propagate_context(self, context: ContextState, change: Change, now: float) -> None:
        state, name, value = self._state, context.name, context.current
        if context is state.panel:
            self.update_inactivity(now)
            state.is_supervision_dirty = True
            self._mark_intrusion_dirty()
        if value == state.context_values[name]:
            return
        previous, state.context_values[name] = state.context_values[name], value
        self._trace(ContextChanged(now, name, value))
        if isinstance(context, PanelState):
            self._apply_mode_change(context, previous, change.previous_value == PENDING, now)
        for component, prior in self._priors_by_context.get(name, ()):
            self._update_prior(component, prior, context, now)
        for component, alert in state.alerts.values():
            for backstop in alert.backstops:
                event_time = min(context.last_change.event_time, now)
                if backstop.apply_context(state.context_values, component.findings, event_time):
                    state.dirty_records[alert] = state.dirty_components[component] = None
        if value is None and context.value is not None:
            self._events.log_throttled(now, "warning", "context is stale", name)

    def _apply_mode_change(
        self, panel: PanelState, previous: str | None, was_pending: bool, now: float
    ) -> None:
        """A change of mode is the owner's, and counts as a disarm for the trips before it."""
        state = self._state
        if panel.current is None:
            return  # an unknown or stale state may be the panel's own alarm
        if previous is None and (panel.is_pending or panel.is_triggered):
            return  # the trips that set the panel off may have been received first
        backstops = (b for name in state.intrusion_alerts for b in state.alerts[name][1].backstops)
        if previous is None and any(
            backstop.rule.conditions and backstop.is_met_in(state.context_values)
            for backstop in backstops
        ):
            return  # the panel is back in the mode in which the rule was met
        is_arming = panel.is_armed and not panel.has_always_held
        state.exit.reset(panel.last_change.event_time if is_arming else -inf)
        state.dirty_records[state.exit] = None
        sensors = [sensor for sensor in state.sensors.values() if sensor.traits.is_intrusion]
        self._dismiss_findings(sensors, now)
        # An undated disarm in a long backlog may have come hours after the trips.
        uncertainty = panel.last_change.latest_time - panel.last_change.event_time
        if was_pending or uncertainty <= ADVISORY_DELAY_SECONDS:
            self._withdraw_advisories(sensors)
        for name in state.intrusion_alerts:
            component, alert = state.alerts[name]
            for backstop in alert.backstops:
                if all(
                    state.sensors[member].traits.is_intrusion for member in backstop.model.sensors
                ):
                    backstop.reset()
            state.dirty_records[alert] = state.dirty_components[component] = None
            if alert.incident_id and not alert.has_safety_alarm(component.findings):
                alert.acknowledge(now)
                alert.closing_cause = (
                    f"The alarm panel was set to {panel.current.replace('_', ' ')}."
                )
                self._events.emit(IncidentAcknowledged(name, alert.incident_id, "the alarm panel"))
        if panel.is_armed and state.walk_test.is_running:
            self.stop_walk_test(now)

    def _dismiss_findings(self, sensors: Iterable[SensorState], now: float) -> None:
        for sensor in sensors:
            self.apply_change(sensor, sensor.alarm.dismiss(), now)

    def _update_prior(
        self, component: ComponentState, prior: CausePrior, context: ContextState | None, now: float
    ) -> None:
        """`context` is the one that changed, or None at the start."""
        state, previous_row = self._state, prior.row
        row = prior.model.select_prior_row(state.context_values)
        ended_at, has_grace = None, False
        if context and not context.has_always_held:
            reading = context.last_change
            # In a backlog with no times, the grace period may be long over.
            is_grace_over = reading.latest_time - reading.event_time > state.home.grace
            has_grace = not (is_grace_over or context is state.panel)
            dependents = (state.sensors[name] for name in prior.model.dependent_sensors)
            if has_grace:
                ended_at = reading.event_time
            elif any(sensor.traits.is_safety_critical for sensor in dependents):
                ended_at = now
        if component.set_prior_row(prior, row, ended_at, has_grace):
            state.dirty_records[prior] = state.dirty_components[component] = None
            is_held_over = ended_at is not None and prior.is_higher(previous_row)
            self._trace(PriorChanged(now, prior.model.name, row, is_held_over))
            is_backlog_drop = context and not (context.has_always_held or has_grace)
            if is_backlog_drop and context is not state.panel and prior.is_higher(previous_row):
                self.dismiss_intrusion_findings(prior, now)
        state.scheduler.schedule(prior, prior.get_deadline())

    def dismiss_intrusion_findings(self, prior: CausePrior, now: float) -> None:
        """A later intruder must not be corroborated by the alarms of the owner's exit."""
        dependents = (self._state.sensors[name] for name in prior.model.dependent_sensors)
        self._dismiss_findings((s for s in dependents if s.traits.is_intrusion), now)

    def _trace(self, event: ContextChanged | PriorChanged) -> None:
        if self._snapshots is not None:
            self._events.emit(event)

    def start_walk_test(self, seconds: float, now: float) -> None:
        self._state.walk_test.start(seconds, now)
        self._state.scheduler.schedule(self._state.walk_test, self._state.walk_test.ends_at)
        self._propagate_walk_test()

    def stop_walk_test(self, now: float) -> None:
        """The alarms of the test are forgotten, except those that still sound."""
        state = self._state
        state.walk_test.stop()
        for component, alert in state.alerts.values():
            if not alert.incident_id:
                alarms = alert.get_alarms(component.findings).values()
                self._dismiss_findings([s for s in alarms if not s.is_sounding], now)
                for backstop in alert.backstops:
                    backstop.forget_ended()
        self._propagate_walk_test()

    def _propagate_walk_test(self) -> None:
        state = self._state
        state.dirty_records[state.walk_test] = None
        state.is_supervision_dirty = True
        for component, alert in state.alerts.values():
            alert.is_walk_test = state.walk_test.is_running
            state.dirty_records[alert] = state.dirty_components[component] = None
