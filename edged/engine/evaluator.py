"""Runs timers, and turns each changed component into posteriors, incidents and publications."""

from collections.abc import Iterator, Mapping
from enum import Enum, auto
from math import inf
from typing import TYPE_CHECKING

from edged.engine.alert import AlertStateMachine
from edged.engine.component import ComponentState
from edged.engine.event_buffer import EventBuffer
from edged.engine.home_state import HomeState
from edged.engine.panel_status import PanelPublisher
from edged.engine.payloads import Reason
from edged.engine.propagator import Propagator
from edged.engine.publisher import Publisher
from edged.engine.records import PersistentComponent, Record
from edged.engine.supervisor import Supervisor
from edged.engine.timer_runner import TimerRunner

if TYPE_CHECKING:
    from edged.engine.responder import Responder

MAX_LOGGED_SENSOR_COUNT = 20
# A connection that keeps dropping must not hold back troubles, escalations and actions for longer.
MAX_SUPERVISION_DEFERRAL_SECONDS = 10.0


class Deferral(Enum):
    """Which alerts wait, because a message that is still on its way may call them off."""

    NONE = auto()
    # Those that `confirm` has delayed, and those that were already waiting.
    CONFIRMED = auto()
    ALL = auto()


class Evaluator:
    """While an alert is deferred, its component stays dirty and the state's time stands still."""

    def __init__(self, state: HomeState, events: EventBuffer, epoch: str, trace: bool) -> None:
        self.state = state
        self.events = events
        self.propagator = Propagator(state, events, trace)
        self._timers = TimerRunner(state, self.propagator)
        self.publisher = Publisher(state, events, epoch)
        self.supervisor = Supervisor(state, self.publisher)
        self.panel_publisher = PanelPublisher(state, events)
        self.deferred: dict[str, Reason] = {}
        self._supervise_by = inf
        self.responder: Responder | None = None
        if state.has_inference and (state.home.recipients or state.home.actions):
            from edged.engine import responder

            self.responder = responder.Responder(state, events)

    def restore(self, saved: Mapping[str, Record], downtime: float, now: float) -> None:
        self.propagator.restore(saved, downtime, now)
        for item in self.iterate_persistent():
            if item.key in saved:
                item.restore(saved[item.key])

    def iterate_persistent(self) -> Iterator[PersistentComponent]:
        yield from (self.publisher, self.supervisor)
        if self.responder:
            yield from (self.responder.escalator, self.responder.actions)

    def run_timers(self, now: float, deferral: Deferral = Deferral.NONE) -> None:
        state = self.state
        while self.evaluate_changes(now, deferral):
            if state.scheduler.next_deadline > now:
                if now > state.time:
                    state.time = now
                return
            self._timers.run_next()

    def evaluate_changes(self, now: float, deferral: Deferral = Deferral.NONE) -> bool:
        """Evaluate what is dirty at the state's time. Return False if an alert was deferred."""
        state = self.state
        if not (state.dirty_components or state.dirty_health or state.is_supervision_dirty):
            return True
        if not state.has_inference:
            state.dirty_components.clear()
            state.dirty_health.clear()
            state.is_supervision_dirty = False
            return True
        if self.responder:
            self.responder.actions.caller_time = now
        is_postponed = now < state.postponed_until and not self.deferred
        for component in () if is_postponed else list(state.dirty_components):
            if self._evaluate_component(component, now, deferral):
                del state.dirty_components[component]
        if state.dirty_health:
            for sensor in state.dirty_health:
                self.publisher.publish_health(sensor, state.time)
            state.dirty_health.clear()
        state.is_supervision_dirty &= state.has_supervision
        if state.is_supervision_dirty:
            self._supervise_by = min(self._supervise_by, now + MAX_SUPERVISION_DEFERRAL_SECONDS)
        if state.is_supervision_dirty and (deferral is Deferral.NONE or now >= self._supervise_by):
            state.is_supervision_dirty, self._supervise_by = False, inf
            if self.responder:
                self.responder.update(state.time)
            self.supervisor.update(state.time)
            state.scheduler.schedule(None, self.supervisor.deadline)
        if state.own_panel:
            self.panel_publisher.publish()
        if is_postponed and state.dirty_components:
            state.scheduler.schedule(None, state.postponed_until)
        return is_postponed or not state.dirty_components

    def update_posteriors(self, component: ComponentState) -> None:
        time = self.state.time
        evidence = component.update_posteriors(time)
        for alert in component.alerts:
            if not alert.is_evidence_possible:
                event = "the model calls this evidence impossible"
                sensors = list(evidence.observations)[:MAX_LOGGED_SENSOR_COUNT]
                self.events.log_throttled(time, "error", event, alert.name, sensors=sensors)

    def initialize_posteriors(self) -> None:
        for component in self.state.components:
            if component.evidence is None:
                self.update_posteriors(component)

    def _evaluate_component(
        self, component: ComponentState, now: float, deferral: Deferral
    ) -> bool:
        """Return False if one of its alerts was deferred."""
        state, time, is_complete = self.state, self.state.time, True
        if component.alerts:
            self.update_posteriors(component)
        is_triggered = state.panel is not None and state.panel.is_triggered_by_intrusion(
            state.sensors
        )
        for alert in component.alerts:
            alert.update_backstops(component.findings, is_triggered, time)
            if deferral is not Deferral.NONE and self._defer(component, alert, deferral):
                is_complete = False
            else:
                self.deferred.pop(alert.name, None)
                self._evaluate_alert(component, alert, now)
            if alert.has_unsaved_changes:
                alert.has_unsaved_changes = False
                state.dirty_records[alert] = None
        if is_complete:
            component.plan_next_evaluation(time, state.publishes_drift)
            state.schedule_component(component)
        return is_complete

    def _defer(
        self, component: ComponentState, alert: AlertStateMachine, deferral: Deferral
    ) -> bool:
        if not (reason := alert.get_due_reason(component.findings, self.state.time)):
            return False
        if is_deferred := (
            deferral is Deferral.ALL
            or self.deferred.get(alert.name) == reason
            or alert.is_opening_after_confirm(self.state.time)
        ):
            self.deferred[alert.name] = reason
        return is_deferred

    def _evaluate_alert(
        self, component: ComponentState, alert: AlertStateMachine, now: float
    ) -> None:
        publisher, findings, time = self.publisher, component.findings, self.state.time
        if alert.can_close(findings):
            self.close_incident(alert)
        elif reason := alert.evaluate(findings, time, publisher.epoch):
            # Reminders count from the real sending time, so that an outage ends in just one.
            sent_at = now if self.state.is_backlog else time
            alert_id = alert.announce(reason, findings, sent_at, publisher.epoch)
            publisher.publish_alert(component, alert, reason, alert_id, time)
        if time >= alert.below_threshold.due_at and alert.advance_below_threshold(time):
            publisher.publish_below_threshold(alert, time)
        publisher.publish_state(alert, time)

    def close_incident(self, alert: AlertStateMachine) -> None:
        cause, time = alert.closing_cause, self.state.time
        self.publisher.publish_closed(alert, alert.close(time), cause, time)
