"""The keys of a home file. Durations are in seconds, and `never` is infinity."""

import math
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator

from edged.config import entities
from edged.config import fields as f
from edged.config.days import parse_days
from edged.config.kinds import Kind as Kind
from edged.config.kinds import Placement
from edged.config.panel_code import parse_code_hash

Severity = Literal["info", "warning", "critical"]
PREVIOUS = "previous."
DEVICE_SIGNALS = ("battery", "battery_low", "tamper", "fault")


def _remove_defaults(schema: dict[str, Any]) -> None:
    # Defaults are parsed values, such as 300.0, which are not valid input for an editor to suggest.
    for property_schema in schema["properties"].values():
        property_schema.pop("default", None)


class ConfigModel(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, json_schema_extra=_remove_defaults
    )


class Rate(ConfigModel):
    prior: f.Chances | None = Field(None, description="Probability of presence in one window")
    every: f.Period | None = Field(None, description="Mean time between occurrences, as in 300y")

    def compute_prior(self, window: float) -> float | tuple[float, ...]:
        if self.every is not None:
            return -math.expm1(-window / self.every)
        return self.prior or 0.0


class When(Rate):
    """A prior that applies while the context matches."""

    conditions: dict[str, f.ContextValues] = Field(alias="if", min_length=1)


class CptConfig(ConfigModel):
    states: f.Texts | None = Field(None, description="State names; default: false and true")
    given: f.Texts = Field((), description="The causes that the table depends on")
    table: tuple[f.TableRow, ...] = Field(
        (), description="Rows of the parents' values, then P(true) or a list over the states"
    )


class Cause(CptConfig, Rate):
    """A hidden event that triggers sensors."""

    lasts: f.Period | None = Field(None, description="Mean duration of an alarm that it causes")
    when: tuple[When, ...] = Field((), description="Other priors by context; the first match wins")
    memory: f.Period | None = Field(
        None, description="Track the cause; mean time its state persists"
    )
    initial: f.Chances | None = Field(None, description="Initial distribution of previous.NAME")
    skips_backstop: f.Flag = Field(
        False, description="While it can occur, backstops do not count its intrusion sensors"
    )


class FalseAlarm(Rate):
    """Alarms with no named cause."""

    lasts: f.Period | None = Field(None, description="Mean duration of a false alarm")


class Rise(ConfigModel):
    by: f.Number
    within: f.Period


class Availability(ConfigModel):
    """A topic that reports whether a device, or its bridge, is online."""

    topic: f.Topic
    field: f.Expression | None = None
    online: f.Values = ()
    offline: f.Values = ()


def _parse_availability_list(value: Any) -> Any:
    return [{"topic": item} if isinstance(item, str) else item for item in f.ensure_list(value)]


_AvailabilityList = BeforeValidator(
    _parse_availability_list, json_schema_input_type=str | Availability | list[str | Availability]
)


class Signal(ConfigModel):
    """How a value is decoded from messages."""

    topic: f.Topics = Field((), description="An MQTT filter, or a list of them")
    entity: f.Entity | None = Field(None, description="A Home Assistant entity, instead of `topic`")
    attribute: f.Attribute | None = Field(None, description="Read instead of the entity's state")
    format: Annotated[Literal["auto", "text"], f.AnyCase] = Field(
        "auto", description="With text, `field` and `where` get the exact payload as @, unparsed"
    )
    field: f.Expression | None = Field(None, description="JMESPath of the value")
    where: f.Expression | None = Field(None, description="JMESPath condition that selects messages")
    alarm_when: f.Values = Field((), description="Values that mean alarm")
    clear_when: f.Values = Field((), description="Values that mean clear")
    above: f.Number | None = Field(None, description="Alarm strictly above this number")
    below: f.Number | None = Field(None, description="Alarm strictly below this number")
    rise: Rise | None = Field(None, description="Alarm on a rise above `by` in the time `within`")

    def model_post_init(self, _context: object) -> None:
        if self.entity:
            vars(self).update(self._get_entity_keys(self.entity))

    def _get_entity_keys(self, entity: str) -> dict[str, object]:
        """Return the keys with which the engine reads `entity` from its reserved topic."""
        topic = entities.EntityReference(entity, self.attribute).topic
        return {"topic": (topic,), "field": self.field or entities.STATE_FIELD}

    @property
    def is_numeric(self) -> bool:
        return self.above is not None or self.below is not None or self.rise is not None


def _expand_signal(value: Any) -> Any:
    if value in DEVICE_SIGNALS:
        return _get_usual_signal(value)
    return {"field": value} if isinstance(value, str) else value


@cache
def _get_usual_signal(name: str) -> Signal:
    """Every Zigbee device has these signals, so one instance of each serves all homes."""
    return Signal.model_construct(field=name)


# A field of the sensor's own messages, or the keys of a Signal.
_DeviceSignal = Annotated[
    Signal | None, BeforeValidator(_expand_signal, json_schema_input_type=str | Signal)
]


class Source(Signal):
    """A signal whose age and availability are tracked."""

    name: f.DisplayText | None = Field(None, description="The name shown to people")
    time_field: f.Expression | None = Field(None, description="JMESPath of the payload's own time")
    clears_after: f.Period | None = Field(
        None, description="Clear an alarm automatically after this time"
    )
    availability: Annotated[tuple[Availability, ...], _AvailabilityList] = Field(
        (), description="Topics that report whether the device is online"
    )
    stale_after: f.Period | None = Field(None, description="Maximum time between messages")

    def _get_entity_keys(self, entity: str) -> dict[str, object]:
        connection = Availability.model_construct(topic=entities.CONNECTION_TOPIC)
        return super()._get_entity_keys(entity) | {
            "time_field": entities.TIME_FIELD,
            "availability": (connection, *self.availability),
        }


_Days = Annotated[
    tuple[int, ...], PlainValidator(parse_days, json_schema_input_type=str | list[str])
]
_CodeHash = Annotated[str, PlainValidator(parse_code_hash, json_schema_input_type=str)]


class Context(Source):
    """An observed state, such as the alarm panel's mode, that selects priors."""

    kind: Annotated[Literal["panel"], f.AnyCase] | None = Field(
        None, description="An alarm panel, whose value is its mode"
    )
    between: f.TimesOfDay = Field((), description="On between two times of day; needs no topic")
    days: _Days = Field((), description="The days on which `between` starts; default: all")
    exit_delay: f.Duration = Field(60.0, description="For edged's own panel: the time to leave")
    code_hash: _CodeHash | None = Field(
        None, description="For edged's own panel: the hash that `edged set-code` writes"
    )

    @property
    def is_own_panel(self) -> bool:
        """Whether it is a panel that edged's commands arm, rather than one that edged reads."""
        return self.kind is not None and not self.topic


class Sensor(CptConfig, Source):
    """A device whose readings are evidence."""

    kind: Annotated[Kind, f.AnyCase] | None = None
    detects: dict[str, f.Probability] = Field(
        {}, description="Probability that each cause alone triggers the sensor"
    )
    false_alarm: FalseAlarm | None = None
    responds_within: f.Duration = Field(120.0, description="Time to respond to a cause")
    hold: f.Duration | None = Field(
        None, description="How long an alarm stays evidence after it clears; default: the window"
    )
    cuts: f.Numbers = Field((), description="Boundaries of numeric states, each (low, high]")
    trusted: f.Flag = Field(False, description="Never classify the sensor as faulty")
    room: f.DisplayText | None = Field(None, description="The room that it is in")
    unit: f.DisplayText | None = Field(None, description="The unit shown with a measured value")
    placement: Annotated[Placement, f.AnyCase] | None = Field(
        None, description="Where an intrusion sensor is"
    )
    delay: f.Duration = Field(
        0.0, alias="for", description="An alarm counts once it lasts this long"
    )
    min_readings: f.Count = Field(
        1, description="A backstop counts an alarm only once it has had this many different values"
    )
    battery: _DeviceSignal = Field(None, description="The battery level in percent")
    battery_low: _DeviceSignal = Field(None, description="A low-battery flag")
    tamper: _DeviceSignal = Field(None, description="A tamper flag")
    fault: _DeviceSignal = Field(None, description="A device-fault flag")
    bridge: f.Topic | None = Field(None, description="The base topic of its Zigbee2MQTT bridge")
    ieee: f.Text | None = Field(None, description="Its Zigbee address, which survives a rename")
    sensors: f.Texts = Field((), description="For `kind: inactivity`: those that show movement")
    between: f.TimesOfDay = Field((), description="For `kind: inactivity`: when it is expected")
    days: _Days = Field((), description="The days on which `between` starts; default: all")

    def _get_entity_keys(self, entity: str) -> dict[str, object]:
        """An entity's messages have no other fields, so `battery: sensor.x` names an entity."""
        keys = super()._get_entity_keys(entity)
        for name in DEVICE_SIGNALS:
            signal: Signal | None = getattr(self, name)
            if signal and not signal.topic and entities.ID_PATTERN.fullmatch(signal.field or ""):
                keys[name] = Signal.model_construct(
                    **vars(signal) | {"entity": signal.field, "field": None},
                    _fields_set=signal.model_fields_set - {"field"} | {"entity"},
                )
        return keys


class BackstopRule(ConfigModel):
    """A pattern of alarms that opens an incident whatever the posterior."""

    sensors: f.Texts = Field((), description="Default: the alert's safety and water sensors")
    signal: Annotated[Literal["alarm", "tamper"], f.AnyCase] = "alarm"
    conditions: dict[str, f.ContextValues] = Field(
        {}, alias="if", description="Only alarms in this context count"
    )
    duration: f.Duration = Field(
        0.0, alias="for", description="Total time with any sensor in alarm"
    )
    trips: f.Count = Field(1, description="The number of alarms")
    distinct: f.Count = Field(1, description="The number of different sensors")
    within: f.Period = Field(3600.0, description="The time over which alarms accumulate")
    triggered: f.Flag = Field(False, description="The panel must also be triggered")
    confirm: f.Duration = Field(0.0, description="The time left to disarm once the rule is met")


class Interconnection(ConfigModel):
    """Detectors that set each other off, so that alarms that start together count as one."""

    sensors: f.Texts
    within: f.Duration = Field(3.0, description="How close together the alarms start")
    conditions: dict[str, f.ContextValues] = Field({}, alias="if")


class Alert(ConfigModel):
    """When to publish an alert about an event."""

    event: f.EventTerms = Field(
        (), description="A cause, any of a list of them, or {cause: state}; default: its name"
    )
    threshold: f.Probability = Field(description="Opens at or above this posterior")
    confirm: f.Duration = Field(0.0, description="Time required at or above the threshold")
    close_below: f.Probability | None = Field(None, description="Default: half the odds")
    backstop: f.DurationOrNever | None = Field(
        None,
        description="Opens regardless once safety or water sensors have sounded this long in total",
    )
    backstop_rules: tuple[BackstopRule, ...] = Field((), description="Further backstops")
    title: f.DisplayText | None = Field(None, description="Replaces the generated title")
    message: f.DisplayText | None = Field(None, description="Replaces the generated message")
    repeat: f.IntervalOrNever = Field(900.0, description="Time between reminders, or never")
    severity: Annotated[Severity, f.AnyCase] = "warning"

    @property
    def closes_below(self) -> float:
        if self.close_below is not None:
            return self.close_below
        return self.threshold / (2 - self.threshold)


class Recipient(ConfigModel):
    """A person or service that is told of alerts."""

    name: f.DisplayText | None = Field(None, description="The name shown to other recipients")
    url: f.SecretUrl | None = Field(None, description="An Apprise URL, which is a secret")
    url_file: f.Text | None = Field(
        None, description="A file that holds the URL, relative to the home file"
    )
    service: f.Service | None = Field(
        None, description="A Home Assistant service that takes a title and a message"
    )
    entity: f.Entities = Field((), description="The targets of `service`, if it needs any")
    alerts: f.Texts = Field((), description="The alerts that it is told of; default: all")
    after: f.Duration = Field(0.0, description="Told only if unacknowledged for this long")
    advisories: f.Flag = Field(True, description="Without `after`, it also gets advisories")
    buttons: f.Flag = Field(True, description="Offer to acknowledge from the notification")

    def receives(self, alert: str) -> bool:
        return not self.alerts or alert in self.alerts


class Verify(ConfigModel):
    """The message with which a device confirms an action."""

    topic: f.Topic | None = None
    entity: f.Entity | None = Field(None, description="A Home Assistant entity, instead of `topic`")
    field: f.Expression | None = Field(None, description="JMESPath of the value")
    equals: f.Values = Field(description="The value, or values, that confirm it")
    within: f.Period = Field(30.0, description="The time after which it is urgent trouble")

    def model_post_init(self, _context: object) -> None:
        if self.entity:
            topic = entities.EntityReference(self.entity).topic
            vars(self).update(topic=topic, field=self.field or entities.STATE_FIELD)


class Action(ConfigModel):
    """A command to a device, sent once an incident."""

    name: f.DisplayText | None = Field(None, description="The name shown to people")
    alerts: f.Texts = Field((), description="The alerts that run it")
    after: f.Duration = Field(0.0, description="The time left to cancel it")
    topic: f.Topic | None = Field(None, description="The MQTT topic of the command")
    service: f.Service | None = Field(
        None, description="A Home Assistant service, instead of `topic`"
    )
    entity: f.Entities = Field((), description="The targets of `service`")
    payload: f.Text | None = Field(
        None, description="The command, sent exactly as written, or the service's data as JSON"
    )
    on_close: f.Text | None = Field(
        None, description="The command sent, or the service called, when the incident closes"
    )
    verify: Verify | None = None


class Home(ConfigModel):
    """One home. Build it with edged.config.load, which also cross-validates the entries."""

    name: f.Name = Field("home", alias="home", description="Name in topics; default: the file's")
    preset: Annotated[Literal["residential"], f.AnyCase] | None = Field(
        None, description="Supplies the causes, the numbers, supervision and the alerts"
    )
    pets: f.Flag = Field(False, description="For the preset: animals move about while armed")
    window: f.Period = Field(300.0, description="Time in which alarms count as related")
    grace: f.Duration = Field(60.0, description="How long a previous context still applies")
    step: f.Period = Field(60.0, description="Time slice of tracked causes")
    timezone: f.Timezone | None = Field(None, description="For `between`; default: the system's")
    silence_from: Annotated[Literal["first_alarm", "latest_alarm"], f.AnyCase] = Field(
        "first_alarm", description="The alarm of a finding from which silence is timed"
    )
    interconnected: Interconnection | None = None
    ignored_devices: f.Texts = Field(
        (), description="Names or addresses of Zigbee detectors that are left out on purpose"
    )
    context: dict[str, Context] = {}
    causes: dict[str, Cause] = {}
    sensors: dict[str, Sensor] = {}
    alerts: dict[str, Alert] = {}
    recipients: dict[str, Recipient] = {}
    actions: dict[str, Action] = {}

    @property
    def panel(self) -> str | None:
        """The name of the context that is the alarm panel."""
        return next((name for name, context in self.context.items() if context.kind), None)

    def get_event_terms(self, alert: str) -> tuple[tuple[str, str | None], ...]:
        """Return the (cause, state) terms of the event's disjunction. State None means present."""
        return self.alerts[alert].event or ((alert, None),)
