"""Wakes each state object whose deadline has come, and propagates the change that it returns."""

from math import inf

from edged.config.values import ON
from edged.engine.component import ComponentState
from edged.engine.context import ContextState
from edged.engine.home_state import HomeState
from edged.engine.panel import ExitTracker
from edged.engine.prior import CausePrior
from edged.engine.propagator import Propagator
from edged.engine.readings import PERSISTENT_CHANGE
from edged.engine.sensor import SensorState
from edged.engine.walk_test import WalkTest

# A finding that is kept for a `confirm` outlives it by this much, so that the alert can name it.
CONFIRM_MARGIN_SECONDS = 1.0


class TimerRunner:
    def __init__(self, state: HomeState, propagator: Propagator) -> None:
        self._state = state
        self._propagator = propagator

    def run_next(self) -> None:
        """Advance the state's time to the earliest deadline, and wake everything due then."""
        state = self._state
        now = state.time = max(state.time, state.scheduler.next_deadline)
        for owner in state.scheduler.pop_due(now):
            match owner:
                case ComponentState():
                    self._advance_component(owner, now)
                case SensorState():
                    self._advance_sensor(owner, now)
                case ContextState():
                    self._propagator.apply_change(owner, owner.advance(now), now)
                case CausePrior():
                    if owner.advance(now):
                        state.dirty_records[owner] = None
                        self._propagator.dismiss_intrusion_findings(owner, now)
                    state.scheduler.schedule(owner, owner.get_deadline())
                case ExitTracker():
                    self._advance_exit(owner, now)
                case WalkTest():
                    if now >= owner.ends_at:
                        self._propagator.stop_walk_test(now)
                    state.scheduler.schedule(owner, owner.ends_at)
                case None:
                    state.is_supervision_dirty = True

    def _advance_sensor(self, sensor: SensorState, now: float) -> None:
        component = self._state.component_of_sensor.get(sensor.name)
        if component and sensor.traits.is_intrusion:
            # Findings do not expire during an entry delay.
            times = (
                a.get_confirm_time() for a in component.alerts if sensor.name in a.model.sensors
            )
            last_time = max((time for time in times if time != inf), default=-inf)
            sensor.alarm.min_expiry = last_time + CONFIRM_MARGIN_SECONDS
        self._propagator.apply_change(
            sensor, sensor.advance(now, self._may_declare_fault(sensor)), now
        )

    def _advance_exit(self, tracker: ExitTracker, now: float) -> None:
        state = self._state
        door, deadline = state.sensors.get(tracker.door or ""), tracker.get_deadline(now)
        if door and door.value == ON and now >= tracker.must_close_by:
            self._propagator.release_exit_door(now)
        elif door and tracker.has_expired(now):
            deadline = tracker.get_motion_deadline(state.sensors.values())
            if deadline == inf:
                self._propagator.release_exit_door(now)
        if door is None or deadline <= now:
            tracker.door = state.dirty_records[tracker] = None
        elif tracker.door:
            state.scheduler.schedule(tracker, deadline)

    def _advance_component(self, component: ComponentState, now: float) -> None:
        state = self._state
        needs_evaluation = component.advance(now)
        if now >= component.health.deadline:
            evidence = component.build_evidence(now)
            for name, scores in component.health.assess(
                evidence, component.state_count, now
            ).items():
                sensor = state.sensors[name]
                if scores != (sensor.erratic_score, sensor.dead_score):
                    sensor.set_fault_scores(*scores, now, self._may_declare_fault(sensor))
                    state.dirty_health[sensor] = None
                    self._propagator.apply_change(sensor, PERSISTENT_CHANGE, now)
        if needs_evaluation:
            state.dirty_components[component] = None
        else:
            state.schedule_component(component)

    def _may_declare_fault(self, sensor: SensorState) -> bool:
        component = self._state.component_of_sensor.get(sensor.name)
        return not (component and component.has_open_incident(sensor.name))
