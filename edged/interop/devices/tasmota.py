"""Extracts switch inputs from Tasmota's own discovery, tasmota/discovery/MAC/config."""

from pydantic import BaseModel, Field, ValidationError

from edged.interop.devices.device import UNKNOWN_KIND, Device, DiscoveryResult, SkippedDevice
from edged.interop.expressions import format_jmespath_key

DISCOVERY_FILTER = "tasmota/discovery/+/config"
_FOLLOW_MODES = (1, 2, 15, 16)  # the values of SwitchMode that report a level, not a toggle
_NO_SWITCH = -1


class _Config(BaseModel):
    name: str = Field(alias="dn")
    mac: str
    hostname: str = Field("", alias="hn")
    topic: str = Field(alias="t")
    full_topic: str = Field(alias="ft")
    prefixes: tuple[str, str, str] = Field(alias="tp")  # cmnd, stat and tele
    states: list[str] = Field(["OFF", "ON"], alias="state", min_length=2)
    switch_modes: list[int] = Field([], alias="swc")
    switch_names: list[str | None] = Field([], alias="swn")
    options: dict[str, int] = Field({}, alias="so")

    def format_topic(self, prefix: str, suffix: str) -> str:
        topic = self.full_topic
        tokens = {"prefix": prefix, "topic": self.topic, "hostname": self.hostname}
        for token, value in (tokens | {"id": self.mac[-6:]}).items():
            topic = topic.replace(f"%{token}%", value)
        return f"{topic.rstrip('/')}/{suffix}"


def read_tasmota_config(topic: str, content: object) -> DiscoveryResult:
    try:
        config = _Config.model_validate(content)
    except ValidationError:
        return DiscoveryResult(skipped=[SkippedDevice(topic, "its payload is malformed")])
    hardware_id = f"tasmota_{config.mac}"
    result = DiscoveryResult(hardware_labels={hardware_id: config.name})
    result.expect_kinds(hardware_id, config.name)
    names = dict(enumerate(config.switch_names, 1))
    for number, mode in enumerate(config.switch_modes, 1):
        if mode == _NO_SWITCH:
            continue
        key = names.get(number) or f"Switch{number}"
        label, field = f"{config.name} {key}", format_jmespath_key(key)
        result.expect_kinds(hardware_id, key)
        if mode not in _FOLLOW_MODES or not config.options.get("114"):
            reason = (
                f"if it is a sensor, run `Backlog SetOption114 1; SwitchMode{number} 1` in its "
                "console, which also detaches its switches from its relays"
            )
            result.skipped.append(SkippedDevice(label, reason, hardware_id))
            continue
        keys = {
            "topic": config.format_topic(config.prefixes[1], "RESULT"),
            "where": field,  # the topic also carries the reply to every command
            "field": f"{field}.Action",
            "alarm_when": [config.states[1]],
            "clear_when": [config.states[0]],
            "availability": [config.format_topic(config.prefixes[2], "LWT")],
        }
        result.devices.append(Device(label, UNKNOWN_KIND, keys, hardware_id))
    if not (result.devices or result.skipped):
        reason = "it announces no switch input; if a sensor is wired to it, set `SetOption114 1`"
        result.skipped.append(SkippedDevice(config.name, reason, hardware_id))
    return result
