"""One home's state objects, and the sets that say which of them need attention."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple
from zoneinfo import ZoneInfo

from edged.config.schema import Context, Home
from edged.engine.component import ComponentState
from edged.engine.context import ContextState, TimeOfDayContext
from edged.engine.own_panel import OwnPanel
from edged.engine.panel import ExitTracker, PanelState
from edged.engine.payloads import Condition
from edged.engine.prior import CausePrior
from edged.engine.records import CLOCK_KEY, ClockRecord, PersistentComponent, Record
from edged.engine.scheduler import Scheduler
from edged.engine.sensor import SensorState
from edged.engine.walk_test import WalkTest
from edged.engine.zigbee_directory import ZigbeeDirectory
from edged.model.component import SensorModel, build_home_model

if TYPE_CHECKING:
    from edged.engine.inactivity import InactivitySensor

# A step closes on the findings as they stood before anything else at that instant.
COMPONENT_TIMER_RANK = 0

# None stands for the supervisor.
TimerOwner = (
    SensorState | ContextState | CausePrior | ComponentState | ExitTracker | WalkTest | None
)


class Hypothesis(NamedTuple):
    """Fixed values for a what-if. A context that is not given is unknown, even a time of day."""

    sensors: Mapping[str, str | None]
    context: Mapping[str, str | None]
    causes: Mapping[str, int]


class Problem(NamedTuple):
    """A fault outside the engine, such as a lost broker or a failing recipient."""

    title: str
    message: str
    is_blinding: bool = False  # no alarm can reach the engine
    is_urgent: bool = False
    delay: float = 60.0  # how long it must last before an advisory is sent


class HomeState:
    def __init__(
        self,
        home: Home,
        now: float,
        wall_offset: float,
        clock: Record | None,
        assumed: Mapping[str, int],
        has_inference: bool,
    ) -> None:
        self.home = home
        self.model = build_home_model(home)
        self.wall_offset = wall_offset
        self.has_inference = has_inference
        self.publishes_drift = True
        self.has_supervision = True  # a what-if has no use for troubles or responses
        self.is_backlog = False
        # Until then readings apply, but are not evaluated. The daemon sets it for a slow home.
        self.postponed_until = float("-inf")
        # The time up to which timers have run. It lags the caller's while an alert is deferred.
        self.time: float = min(now, clock["time"]) if clock else now
        self.origin: float = clock["origin"] if clock else now
        self.contexts = {
            name: self._create_context(name, spec, now) for name, spec in home.context.items()
        }
        self.context_values: dict[str, str | None] = {}
        self.panel = next((c for c in self.contexts.values() if isinstance(c, PanelState)), None)
        self.own_panel = self.panel if isinstance(self.panel, OwnPanel) else None
        self.inactivity_sensors: list[InactivitySensor] = []
        self.sensors = {
            name: self._create_sensor(model, now) for name, model in self.model.sensors.items()
        }
        # Only the sensors that have a condition.
        self.sensor_conditions: dict[str, tuple[Condition, ...]] = {}
        self.components = [
            ComponentState(model, home, self.sensors, self.origin, assumed, self.contexts)
            for model in self.model.components
        ]
        self.tracked_components = [entry for entry in self.components if entry.model.tracked]
        self.component_of_sensor = {
            name: component for component in self.components for name in component.sensors
        }
        self.alerts = {
            alert.name: (component, alert)
            for component in self.components
            for alert in component.alerts
        }
        self.intrusion_alerts = tuple(
            name
            for name, (_, alert) in self.alerts.items()
            if any(self.sensors[sensor].traits.is_intrusion for sensor in alert.model.sensors)
        )
        self.exit = ExitTracker(home.grace, home.window)
        self.walk_test = WalkTest()
        self.zigbee = ZigbeeDirectory(home)
        self.problems: dict[str, Problem] = {}
        self.scheduler: Scheduler[TimerOwner] = Scheduler()
        # Dicts serve as ordered sets, so that a replay is deterministic.
        self.dirty_components: dict[ComponentState, None] = {}
        self.dirty_health: dict[SensorState, None] = {}
        self.dirty_records: dict[PersistentComponent, None] = {}
        self.is_supervision_dirty = True

    def _get_zone(self) -> ZoneInfo | None:
        return ZoneInfo(self.home.timezone) if self.home.timezone else None

    def _create_sensor(self, model: SensorModel, now: float) -> SensorState:
        if not model.traits.is_derived:
            return SensorState(model, now)
        from edged.engine.inactivity import InactivitySensor

        self.inactivity_sensors.append(InactivitySensor(model, now, self, self._get_zone()))
        return self.inactivity_sensors[-1]

    def _create_context(self, name: str, spec: Context, now: float) -> ContextState:
        if spec.between:
            return TimeOfDayContext(name, spec, now, self._get_zone(), self.wall_offset)
        if spec.is_own_panel:
            return OwnPanel(name, spec, now)
        return PanelState(name, spec, now) if spec.kind else ContextState(name, spec, now)

    def set_wall_offset(self, wall_offset: float, now: float) -> None:
        self.wall_offset = wall_offset
        for context in self.contexts.values():
            if isinstance(context, TimeOfDayContext):
                context.wall_offset = wall_offset
                self.scheduler.schedule(context, now)
        for sensor in self.inactivity_sensors:
            self.scheduler.schedule(sensor, now)

    def schedule_component(self, component: ComponentState) -> None:
        self.scheduler.schedule(component, component.get_deadline(), COMPONENT_TIMER_RANK)

    def iterate_priors(self) -> Iterator[tuple[ComponentState, CausePrior]]:
        return ((entry, prior) for entry in self.components for prior in entry.priors.values())

    def iterate_persistent(self) -> Iterator[PersistentComponent]:
        """Sensors come before the alerts, which read them while restoring."""
        yield from self.contexts.values()
        yield from (prior for _, prior in self.iterate_priors())
        yield from self.sensors.values()
        yield from (alert for _, alert in self.alerts.values())
        yield from self.tracked_components
        yield from (self.exit, self.walk_test, self.zigbee)

    def to_records(self, items: Iterable[PersistentComponent]) -> dict[str, Record]:
        records = {item.key: item.to_record() for item in items}
        records[CLOCK_KEY] = ClockRecord(time=self.time, origin=self.origin)
        return records
