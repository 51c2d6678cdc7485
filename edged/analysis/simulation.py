"""Runs the engine on hypothetical readings, for the questions that depend on time."""

from collections.abc import Mapping

from edged.analysis.replay_driver import ReplayDriver
from edged.analysis.scenario import get_sensor_values, parse_scenario
from edged.config.schema import Home
from edged.config.values import OFF
from edged.engine.engine import Engine
from edged.engine.events import AlertRaised
from edged.engine.home_state import Hypothesis


def start_simulation(home: Home, given: Mapping[str, object]) -> ReplayDriver:
    """Return a driver at time 0 whose engine holds the values in `given` and knows no others."""
    context, states = parse_scenario(home, given)
    sensors = {
        name: get_sensor_values(home.sensors[name])[state]
        for name, state in states.items()
        if name in home.sensors
    }
    causes = {name: state for name, state in states.items() if name in home.causes}
    hypothesis = Hypothesis(sensors, context, causes)
    return ReplayDriver(Engine(home, 0.0, hypothesis=hypothesis, publishes_drift=False), 0.0)


def find_first_alerts(
    home: Home, given: Mapping[str, object], within: float
) -> dict[str, tuple[float, str]]:
    """Return the delay and the reason of each alert that `given` raises in `within` seconds."""
    driver = start_simulation(home, given)
    # A contact with `for` is no evidence yet, so the readings decide which alerts can open.
    reachable = {
        name
        for component in driver.engine.state.components
        if any(
            sensor.value not in (None, OFF) or sensor.model.columns
            for sensor in component.sensors.values()
        )
        for name in component.model.alerts
    }
    first_alerts: dict[str, tuple[float, str]] = {}
    for time, event in driver.iterate_until(within):
        if isinstance(event, AlertRaised):
            first_alerts.setdefault(event.name, (time, event.payload["reason"]))
        elif time > 0 and reachable <= first_alerts.keys():
            break
    return first_alerts
