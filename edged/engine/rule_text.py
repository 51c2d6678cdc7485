"""The text of the alerts of `kind: limit` and `kind: inactivity`."""

from edged.config.rules import describe_interval, describe_limit
from edged.config.values import ON
from edged.engine.inactivity import InactivitySensor
from edged.engine.sensor import SensorState
from edged.engine.wording import format_clause, format_duration_in_words, format_list


def describe_rule_alarm(sensor: SensorState, now: float) -> tuple[str, str]:
    """Return the title and the message of the alert of `sensor`."""
    if isinstance(sensor, InactivitySensor):
        return _describe_inactivity(sensor, now)
    spec, name = sensor.model.spec, sensor.display_name
    condition = describe_limit(sensor.name, spec)
    if sensor.value != ON:
        message = f"{name} was {condition}."
    elif (seconds := max(now - sensor.since, spec.delay)) >= 1:
        message = f"{name} has been {condition} for {format_duration_in_words(seconds)}."
    else:
        message = f"{name} is {condition}."
    if spec.is_numeric and sensor.alarm_text:
        value = f"{sensor.alarm_text} {spec.unit or ''}".rstrip()
        message += f" It last read {value}."
    return f"{name}: {condition}", message


def describe_rule_end(sensor: SensorState) -> str:
    if not isinstance(sensor, InactivitySensor):
        condition = describe_limit(sensor.name, sensor.model.spec)
        return f"{sensor.display_name} is no longer {condition}."
    return f"There was movement at {_get_last_location(sensor) or 'one of its sensors'}."


def _get_last_location(sensor: InactivitySensor) -> str | None:
    return next((s.display_name for s in sensor.members if s.name == sensor.last_member), None)


def _describe_inactivity(sensor: InactivitySensor, now: float) -> tuple[str, str]:
    spec, idle_seconds = sensor.model.spec, now - sensor.idle_since
    duration, members = format_duration_in_words(idle_seconds), sensor.members
    period = describe_interval(spec) if spec.between and not spec.delay else f"for {duration}"
    if location := _get_last_location(sensor):
        sentences = [f"The last movement was {duration} ago, at {location}."]
    else:
        names = format_list(member.display_name for member in members)
        sentences = [f"There has been no movement at {names} for at least {duration}."]
    sentences.append("Call, or check in person.")
    if blind := [member.display_name for member in sensor.find_blind_members()]:
        sentences.append(
            f"{format_clause(blind, 'is', 'are')} not reporting, and may miss movement."
        )
    elif all(now - member.last_seen > idle_seconds / 2 for member in members):
        sentences.append("Its sensors have sent nothing lately, so they may have failed instead.")
    return f"{spec.name + ': no' if spec.name else 'No'} movement {period}", " ".join(sentences)
