"""The kinds `limit` and `inactivity`: each such sensor is a rule, with its own event and alert.

The sensor detects its event for certain and has no false alarms, so the posterior is 1 exactly
while the rule is met, whatever the prior.
"""

from collections.abc import Iterator
from typing import Any

from edged.config.days import DAY_NAMES
from edged.config.kinds import get_traits
from edged.config.preset.builder import PresetBuilder
from edged.config.schema import Home, Sensor
from edged.config.validation_errors import KeyPath, ValidationIssue
from edged.config.values import DAY, format_duration
from edged.errors import format_suggestion

# Only the posterior of a sensor with no reading shows it.
NOMINAL_PRIOR = "1e-6"
MIN_INACTIVITY_SECONDS = 1.0
_SUPPLIED_KEYS = {"kind", "name", "room", "delay", "detects", "responds_within", "hold", "trusted"}
_INACTIVITY_KEYS = {"sensors", "between", "days"}
_OPENING_WORDS = ("contact", "door", "window", "gate")


def expand_rules(written: dict[str, Any]) -> dict[str, Any]:
    """Return `written` with the cause and the alert of each rule. A written key wins."""
    builder = PresetBuilder(written)
    if not (names := builder.find_sensors("limit", "inactivity")):
        return written
    for name in names:
        kind, alert = builder.get_kind(name), name
        cause = builder.add_cause(f"{name}_{kind}", {"prior": NOMINAL_PRIOR})
        defaults = {"detects": {cause: 1}, "responds_within": "0s", "trusted": True}
        # With no `for`, the default hold keeps a value at the limit from alerting repeatedly.
        hold = {"hold": "0s"} if kind == "inactivity" or "for" in builder.sensors[name] else {}
        builder.add_defaults("sensors", name, defaults | hold)
        while builder.alerts.get(alert, {}).get("event", cause) != cause:
            alert = f"{alert}_{kind}"
        severity = "critical" if kind == "inactivity" else "warning"
        builder.add_defaults(
            "alerts", alert, {"event": cause, "threshold": "50%", "severity": severity}
        )
    return builder.data


def validate_rules(home: Home) -> Iterator[ValidationIssue]:
    for name, context in home.context.items():
        if context.days and not context.between:
            yield ValidationIssue(("context", name, "days"), "`days` needs `between`")
    for name, sensor in home.sensors.items():
        path, traits = ("sensors", name), get_traits(sensor.kind)
        if traits.is_derived:
            yield from _validate_inactivity(home, sensor, path)
        else:
            for key in sorted(sensor.model_fields_set & _INACTIVITY_KEYS):
                message = "applies only to `kind: inactivity`"
                yield ValidationIssue((*path, key), message, is_missing_value=True)
        has_model = sensor.false_alarm or sensor.states or sensor.table or len(sensor.detects) > 1
        if traits.is_rule and has_model:
            message = "a rule has no rates; remove detects, false_alarm, states and table"
            yield ValidationIssue((*path, "kind"), message)


def _validate_inactivity(home: Home, sensor: Sensor, path: KeyPath) -> Iterator[ValidationIssue]:
    for key in sorted(sensor.model_fields_set - _SUPPLIED_KEYS - _INACTIVITY_KEYS):
        yield ValidationIssue(
            (*path, key), "`kind: inactivity` reads only its `sensors`; remove it"
        )
    for member in sensor.sensors:
        if member not in home.sensors:
            hint = format_suggestion(member, home.sensors)
            yield ValidationIssue((*path, "sensors"), f"unknown sensor '{member}'{hint}")
        elif get_traits(home.sensors[member].kind).is_derived:
            yield ValidationIssue((*path, "sensors"), f"{member} is itself of `kind: inactivity`")
    if not sensor.sensors:
        message = "add `sensors`, the list of those that show movement"
        yield ValidationIssue(path, message, is_missing_value=True)
    if not sensor.between:
        if sensor.days:
            yield ValidationIssue((*path, "days"), "`days` needs `between`", is_missing_value=True)
        if sensor.delay < MIN_INACTIVITY_SECONDS:
            message = "add `for: 12h`, or `between: ['06:00', '10:00']`"
            yield ValidationIssue(path, message, is_missing_value=True)
    elif not len(sensor.between) == len(set(sensor.between)) == 2:
        message = "expected two different times, such as ['06:00', '10:00']"
        yield ValidationIssue((*path, "between"), message)
    elif sensor.delay > (sensor.between[1] - sensor.between[0]) % DAY:
        yield ValidationIssue((*path, "for"), "is longer than `between`, so it would never alert")


def describe_rule(name: str, sensor: Sensor) -> str:
    """Return the condition on which the alert of the rule `sensor` opens."""
    duration = f" for {format_duration(sensor.delay)}" if sensor.delay else ""
    if not get_traits(sensor.kind).is_derived:
        return f"{name} is {describe_limit(name, sensor)}{duration}"
    days = f" on {', '.join(DAY_NAMES[day].title() for day in sensor.days)}" if sensor.days else ""
    interval = f" {describe_interval(sensor)}{days}" if sensor.between else ""
    members = ", ".join(sensor.sensors)
    return f"there is no movement at {members}{duration}{interval}, unless armed away"


def describe_interval(sensor: Sensor) -> str:
    start, end = (f"{time // 3600:02.0f}:{time % 3600 // 60:02.0f}" for time in sensor.between)
    return f"between {start} and {end}"


def describe_limit(name: str, sensor: Sensor) -> str:
    """Return a phrase that follows "is", such as "above -12 °C"."""
    unit = f" {sensor.unit}" if sensor.unit else ""
    limits = {"above": sensor.above, "below": sensor.below}
    phrases = [f"{word} {limit:g}{unit}" for word, limit in limits.items() if limit is not None]
    if sensor.above is not None and sensor.below is not None and sensor.above < sensor.below:
        phrases = [" and ".join(phrases)]
    if sensor.rise:
        within = format_duration(sensor.rise.within)
        phrases.append(f"rising by over {sensor.rise.by:g}{unit} in {within}")
    label = f"{sensor.field} {sensor.name} {name}".lower()
    is_opening = any(word in label for word in _OPENING_WORDS)
    return " or ".join(phrases) or ("open" if is_opening else "active")
