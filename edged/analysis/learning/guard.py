"""Replays emergencies and real incidents through two homes, to find what a change would delay."""

from collections import defaultdict
from collections.abc import Iterator
from math import inf

from edged.analysis.check.contexts import Context, enumerate_contexts
from edged.analysis.learning.emergencies import Emergency, generate_emergencies
from edged.analysis.learning.latency_regressions import LatencyRegression
from edged.analysis.learning.training_data import TrainingData
from edged.analysis.timeline import Timeline, TimelineReplayer
from edged.config.schema import Home
from edged.config.values import HOUR, MINUTE, OFF, ON
from edged.model.component import AlertModel, build_home_model

MAX_CONTEXT_COUNT = 32
EMERGENCY_START = 10 * MINUTE  # after the start of its timeline
ALERT_MARGIN_SECONDS = 5 * MINUTE  # replayed after the last alarm, in addition to `confirm`
MAX_REPLAYED_EPISODE_SECONDS = 6 * HOUR
# Posteriors that drift are evaluated at whole seconds.
DELAY_TOLERANCE_SECONDS = 1.0
_BEHAVIOUR_KEYS = (
    *("kind", "placement", "detects", "false_alarm", "table"),
    *("responds_within", "hold", "delay", "min_readings"),
)


def get_lookback(home: Home, alert: AlertModel) -> float:
    """Return the seconds for which an alarm can contribute to an incident of `alert`."""
    holds = (home.sensors[name].hold or 0.0 for name in alert.sensors)
    rules = (backstop.rule for backstop in alert.backstops)
    spans = (rule.within for rule in rules if rule.duration or max(rule.trips, rule.distinct) > 1)
    return max([home.window, *holds, *spans])


def get_lookahead(alert: AlertModel) -> float:
    """Return the seconds after its last alarm in which an incident of `alert` can open."""
    confirm_times = (backstop.rule.confirm for backstop in alert.backstops)
    return ALERT_MARGIN_SECONDS + max([alert.rule.confirm, *confirm_times])


def find_emergency_regressions(original: Home, changed: Home) -> Iterator[LatencyRegression]:
    """Yield each emergency that `changed` delays, in the context where it is delayed most."""
    for alert, old, new in _iterate_changed_alerts(original, changed, use_clock=False):
        causes = build_home_model(new.home).causes.values()
        contexts = enumerate_contexts(causes, MAX_CONTEXT_COUNT).contexts
        for emergency in generate_emergencies(original, _group_sensors(alert, old.home, new.home)):
            worst: LatencyRegression | None = None
            for context in contexts:
                timeline = _build_emergency_timeline(old.home, alert, emergency, context)
                delays = _compare_delays(old, new, timeline, EMERGENCY_START)
                if delays and (
                    not worst
                    or _get_added_delay(*delays) > _get_added_delay(worst.before, worst.after)
                ):
                    readings = {sensor: "alarm" for sensor, _, _ in emergency.alarms}
                    worst = LatencyRegression(
                        alert.name, readings, context, *delays, emergency.description
                    )
            if worst:
                yield worst


def find_incident_regressions(training: TrainingData, changed: Home) -> Iterator[LatencyRegression]:
    """Yield each episode labelled real on which the original home alerts, and `changed` later."""
    original = training.original
    for alert, old, new in _iterate_changed_alerts(original, changed, use_clock=True):
        if not alert.sensors:
            continue
        lookback, sensors = get_lookback(original, alert), old.home.sensors | new.home.sensors
        for start, end in training.ground_truth.get_episodes(alert.name).tolist():
            end = min(end, start + MAX_REPLAYED_EPISODE_SECONDS) + get_lookahead(alert)
            timeline = training.values.build_timeline(sensors, start - lookback, end)
            if delays := _compare_delays(old, new, timeline, start):
                time = training.format_local_time(start)
                description = f"the incident of {time}, which is labelled real"
                yield LatencyRegression(alert.name, {}, {}, *delays, description, start)


def _iterate_changed_alerts(
    original: Home, changed: Home, use_clock: bool
) -> Iterator[tuple[AlertModel, TimelineReplayer, TimelineReplayer]]:
    for component in build_home_model(original).components:
        for name, alert in component.alerts.items():
            old, new = (TimelineReplayer(h, name, use_clock=use_clock) for h in (original, changed))
            sections = ("causes", "sensors", "alerts")
            if any(getattr(old.home, key) != getattr(new.home, key) for key in sections):
                yield alert, old, new


def _compare_delays(
    old: TimelineReplayer, new: TimelineReplayer, timeline: Timeline, start: float
) -> tuple[float, float | None] | None:
    """Return the delays from `start` if that of `new` is longer. A delay of None is never."""
    if (before := max(0.0, old.find_opening_time(timeline) - start)) == inf:
        return None
    after = new.find_opening_time(timeline) - start
    if after <= before + DELAY_TOLERANCE_SECONDS:
        return None
    return round(before, 1), None if after == inf else round(after, 1)


def _get_added_delay(before: float, after: float | None) -> float:
    return inf if after is None else after - before


def _group_sensors(alert: AlertModel, old: Home, new: Home) -> list[list[str]]:
    """Group the sensors of `alert` that are interchangeable in both homes."""
    groups = defaultdict(list)
    for name, spec in old.sensors.items():
        if name in alert.sensors and name in new.sensors and not spec.states:
            values = [getattr(h.sensors[name], key) for h in (old, new) for key in _BEHAVIOUR_KEYS]
            rules = [name in backstop.sensors for backstop in alert.backstops]
            groups[repr((values, rules))].append(name)
    return list(groups.values())


def _build_emergency_timeline(
    home: Home, alert: AlertModel, emergency: Emergency, context: Context
) -> Timeline:
    changes = sorted(
        (EMERGENCY_START + time, sensor, value)
        for sensor, start, duration in emergency.alarms
        for time, value in ((start, ON), (start + duration, OFF))
    )
    idle_values = {name: OFF for name, spec in home.sensors.items() if not spec.states}
    return Timeline(0.0, changes[-1][0] + get_lookahead(alert), idle_values | context, changes)
