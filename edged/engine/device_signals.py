"""What a device reports about itself beside its reading: battery, tamper and faults."""

from collections.abc import Mapping
from functools import lru_cache

from edged.config.schema import DEVICE_SIGNALS, Sensor, Signal
from edged.config.values import ON
from edged.engine.decoder import DecodeError, Decoder, Payload, decode_number

# Guesses. The gap keeps a level that wavers around the limit from flapping.
LOW_BATTERY_PERCENT, REPLACED_BATTERY_PERCENT = 10, 25


@lru_cache(maxsize=64)
def _get_decoders(
    *signals: Signal | None,
) -> tuple[Mapping[str, Signal], Mapping[str, Decoder], tuple[str, ...]]:
    """Most devices have the same signals, so their sensors share these."""
    specs = {name: signal for name, signal in zip(DEVICE_SIGNALS, signals, strict=True) if signal}
    decoders = {name: Decoder(signal) for name, signal in specs.items()}
    return specs, decoders, tuple(name for name, signal in specs.items() if not signal.topic)


class DeviceSignals:
    __slots__ = ("_decoders", "_members", "_texts", "active", "battery_percent", "shared", "specs")

    def __init__(self, spec: Sensor) -> None:
        signals = [getattr(spec, name) for name in DEVICE_SIGNALS]
        # `shared` names the signals that arrive in the sensor's own messages.
        self.specs, self._decoders, self.shared = _get_decoders(*signals)
        self.active: tuple[str, ...] = ()
        self.battery_percent: float | None = None
        self._texts: dict[str, str] = {}
        self._members: dict[str, object] = {}  # the JSON value that each was last decoded from

    def decode(self, payload: Payload, names: tuple[str, ...]) -> tuple[tuple[str, bool], ...]:
        """Return the new state of each signal in `names` whose value differs from its last."""
        changes: tuple[tuple[str, bool], ...] = ()
        members = self._members
        for name in names:
            decoder, member = self._decoders[name], None
            if decoder.key and payload.fields:
                # Equal booleans and percentages are one object, so identity finds most repeats.
                member = payload.fields.get(decoder.key)
                if member is None or member is members.get(name):
                    continue
            members[name] = member if isinstance(member, int) else None
            try:
                text = decoder.extract(payload)
                if isinstance(text, str) and text != self._texts.get(name):
                    self._texts[name] = text
                    changes += ((name, self._classify(name, text)),)
            except DecodeError:
                continue  # the sensor's reading must not depend on a side signal
        return changes

    def set_active(self, name: str, is_active: bool) -> bool:
        """Return whether the signal changed."""
        if is_active == (name in self.active):
            return False
        others = tuple(other for other in self.active if other != name)
        self.active = (*others, name) if is_active else others
        return True

    def _classify(self, name: str, text: str) -> bool:
        if name == "battery":
            percent = self.battery_percent = decode_number(text)
            if not self.specs[name].is_numeric:
                limit = REPLACED_BATTERY_PERCENT if name in self.active else LOW_BATTERY_PERCENT
                return percent <= limit
        return self._decoders[name].classify(text) == ON
