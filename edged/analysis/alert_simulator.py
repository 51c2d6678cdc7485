"""Plays timed alarms to a real engine, and reports when one alert opens.

This is how analysis learns what the backstop rules do, so it has no copy of their logic.
"""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from math import inf
from typing import NamedTuple

from edged.analysis.replay_driver import ReplayDriver, TimedEvent
from edged.config.panel_modes import TRIGGERED
from edged.config.schema import Context, Home, Sensor, Signal, Source
from edged.config.values import DAY, OFF
from edged.engine.engine import Engine
from edged.engine.events import AlertRaised
from edged.engine.home_state import Hypothesis
from edged.engine.messages import Message
from edged.model.component import AlertModel, SensorModel

# An alert that has not opened by then is reported as never opening.
HORIZON_SECONDS = DAY
# How long an intrusion sensor stays in alarm for one trip, beyond its `for`.
TRIP_SECONDS = 5.0
# Between two runs, a tracked cause gets this many times its `memory` to return to rest.
SETTLING_MEMORY_COUNT = 10

_PANEL_TOPIC = "panel"
_SOURCE_DEFAULTS = dict(Source.model_construct())


class Step(NamedTuple):
    """A message, at `time` seconds from the start of a run."""

    time: float
    topic: str
    payload: bytes
    sensor: str | None = None


def build_alarm_steps(
    sensor: SensorModel, start: float = 0.0, value_count: int | None = None
) -> list[Step]:
    """Return an alarm that lasts, with by default as many different values as `min_readings`."""
    values = range(1, (value_count or sensor.spec.min_readings) + 1)
    return [Step(start, f"alarm/{sensor.name}", b"%d" % value, sensor.name) for value in values]


def build_trip_steps(sensor: SensorModel, start: float = 0.0) -> list[Step]:
    end = start + sensor.spec.delay + TRIP_SECONDS
    return [*build_alarm_steps(sensor, start), Step(end, f"alarm/{sensor.name}", b"0", sensor.name)]


def build_tamper_step(sensor: SensorModel) -> Step:
    return Step(0.0, f"tamper/{sensor.name}", b"1", sensor.name)


def build_trigger_step(time: float) -> Step:
    return Step(time, _PANEL_TOPIC, TRIGGERED.encode())


def _replace_source(name: str, spec: Sensor) -> Sensor:
    """Return `spec` with a source that reads a number above 0 as an alarm."""
    tamper = spec.tamper and Signal.model_construct(topic=(f"tamper/{name}",))
    signals = {"tamper": tamper, "battery": None, "battery_low": None, "fault": None}
    source = {**_SOURCE_DEFAULTS, "topic": (f"alarm/{name}",), "above": None if spec.states else 0}
    return spec.model_copy(update={**source, **signals, "bridge": None, "trusted": True})


class AlertSimulator:
    """One engine in a constant `context`, which is returned to rest after each run.

    `idle_values` has the value at rest of each sensor with `states`. The others are clear.
    """

    def __init__(
        self,
        home: Home,
        alert: str,
        context: Mapping[str, str],
        idle_values: Mapping[str, str] | None = None,
    ) -> None:
        contexts = {
            name: Context.model_construct(
                kind=spec.kind, topic=(_PANEL_TOPIC if spec.kind else f"context/{name}",)
            )
            for name, spec in home.context.items()
        }
        sensors = {name: _replace_source(name, spec) for name, spec in home.sensors.items()}
        alerts = {alert: home.alerts[alert]}
        update = {
            "context": contexts,
            "sensors": sensors,
            "alerts": alerts,
            "recipients": {},
            "actions": {},
        }
        values = {name: OFF for name, spec in sensors.items() if not spec.states}
        hypothesis = Hypothesis({**values, **(idle_values or {})}, context, {})
        engine = Engine(
            home.model_copy(update=update), 0.0, hypothesis=hypothesis, publishes_drift=False
        )
        self._driver = ReplayDriver(engine, 0.0)
        self._alert = engine.state.alerts[alert][1]
        self._mode = context.get(home.panel or "")
        memory = max((cause.memory or 0.0 for cause in home.causes.values()), default=0.0)
        self._settling_seconds = home.window + min(DAY, SETTLING_MEMORY_COUNT * memory)
        self._settle()
        self._is_open_at_rest = self._alert.incident_id is not None

    def run(self, steps: Collection[Step]) -> float:
        """Return the seconds until the alert opens, or inf."""
        if self._is_open_at_rest:
            return 0.0
        start = self._driver.now
        events = self._iterate_events(sorted(steps, key=lambda step: step.time), start)
        opened_at = next((time for time, event in events if isinstance(event, AlertRaised)), inf)
        self._reset(steps)
        return round(opened_at - start, 3)

    def _iterate_events(self, steps: Iterable[Step], start: float) -> Iterator[TimedEvent]:
        driver = self._driver
        for step in steps:
            yield from driver.feed(Message(start + step.time, step.topic, step.payload))
        yield from driver.iterate_until(driver.now + HORIZON_SECONDS)

    def _reset(self, steps: Collection[Step]) -> None:
        driver = self._driver
        # A bypass makes the engine forget a sensor's finding and its accumulated alarms.
        for name in dict.fromkeys(step.sensor for step in steps if step.sensor):
            command = {"action": "bypass", "sensor": name, "for": 1}
            driver.engine.execute_command(command, driver.now)
        for topic in dict.fromkeys(step.topic for step in steps):
            payload = (self._mode or "") if topic == _PANEL_TOPIC else "0"
            driver.receive(Message(driver.now, topic, payload.encode()))
        self._settle()
        if self._alert.incident_id:  # the posterior at rest is above `close_below`
            self._alert.close(driver.now)

    def _settle(self) -> None:
        driver, step = self._driver, self._driver.engine.home.step
        # Each run starts at a step boundary, so that its result does not depend on earlier runs.
        deque(driver.iterate_until((driver.now + self._settling_seconds) // step * step + step), 0)
        driver.engine.take_events()


class BackstopTimer:
    """When the backstops of `alert` open it, if some sensors go into alarm together.

    Sensors that the rules treat alike form a group, and only a few of each are simulated.
    """

    def __init__(self, home: Home, alert: AlertModel, sensors: Mapping[str, SensorModel]) -> None:
        self._home, self._alert = home, alert
        rules = [backstop.rule for backstop in alert.backstops]
        self._max_count = max((max(rule.trips, rule.distinct) for rule in rules), default=1)
        groups: dict[object, list[SensorModel]] = {}
        for sensor in sensors.values():
            membership = tuple(sensor.name in backstop.sensors for backstop in alert.backstops)
            if any(membership) and not sensor.spec.states:
                exempting = tuple(
                    name for name in sensor.causes if home.causes[name].skips_backstop
                )
                spec = sensor.spec
                key = membership, exempting, spec.kind, spec.delay, spec.min_readings, sensor.hold
                groups.setdefault(key, []).append(sensor)
        self._groups = [group[: self._max_count] for group in groups.values()]
        self._group_indices = {
            sensor.name: index for index, group in enumerate(groups.values()) for sensor in group
        }
        self._simulators: dict[object, AlertSimulator] = {}
        self._delays: dict[object, float] = {}

    def get_delay(
        self, context: Mapping[str, str], alarms: Iterable[str], are_trips: bool = False
    ) -> float:
        """Return the seconds until a rule is due, or inf, if each of `alarms` keeps one value.

        With `are_trips`, an intrusion sensor clears soon unless the model gives it a duration.
        """
        counts = Counter(
            index for name in alarms if (index := self._group_indices.get(name)) is not None
        )
        if not counts:
            return inf
        sensors = tuple(
            sensor for index in sorted(counts) for sensor in self._groups[index][: counts[index]]
        )
        are_trips = are_trips and any(map(_has_no_duration, sensors))
        if (key := (frozenset(context.items()), sensors, are_trips)) not in self._delays:
            steps = [
                step
                for sensor in sensors
                for step in (
                    build_trip_steps(sensor)
                    if are_trips and _has_no_duration(sensor)
                    else build_alarm_steps(sensor, value_count=1)
                )
            ]
            self._delays[key] = self._get_simulator(context).run(steps)
        return self._delays[key]

    def _get_simulator(self, context: Mapping[str, str]) -> AlertSimulator:
        if (key := frozenset(context.items())) not in self._simulators:
            name = self._alert.name
            update = {
                # Without `responds_within`, the engine has no drifting posterior to follow.
                "sensors": {
                    sensor.name: sensor.spec.model_copy(update={"responds_within": 0.0})
                    for group in self._groups
                    for sensor in group
                },
                # An endless `confirm` keeps the threshold from opening the alert.
                "alerts": {name: self._alert.rule.model_copy(update={"confirm": inf})},
            }
            self._simulators[key] = AlertSimulator(
                self._home.model_copy(update=update), name, context
            )
        return self._simulators[key]


def _has_no_duration(sensor: SensorModel) -> bool:
    return sensor.traits.is_intrusion and not sensor.decay_terms
