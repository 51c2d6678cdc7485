"""An alarm panel: its mode, and the owner's exit after arming it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import inf

from edged.config.panel_modes import (
    ARMED_AWAY,
    ARMED_MODES,
    PENDING,
    TRIGGERED,
    parse_panel_state,
)
from edged.config.schema import Context
from edged.config.values import ON
from edged.engine.context import ContextState
from edged.engine.decoder import NonValue
from edged.engine.readings import Change, Reading
from edged.engine.records import ChannelRecord, ExitRecord
from edged.engine.sensor import SensorState

# A door that opens at the very end of `grace` still gets this long to close.
MIN_EXIT_SECONDS = 15.0
# An alarm that began between these offsets from the panel's trigger caused it. They are guesses.
MIN_CAUSE_OFFSET_SECONDS, MAX_CAUSE_OFFSET_SECONDS = -60.0, 5.0


class PanelState(ContextState):
    """`value` is the panel's last state, and `current` is the mode that applies."""

    def __init__(self, name: str, spec: Context, now: float) -> None:
        super().__init__(name, spec, now)
        self.mode: str | None = None

    @property
    def current(self) -> str | None:
        return None if self._is_stale else self.mode

    @property
    def is_armed(self) -> bool:
        return self.current in ARMED_MODES

    @property
    def is_pending(self) -> bool:
        return self.value == PENDING

    @property
    def is_triggered(self) -> bool:
        return self.value == TRIGGERED

    def is_triggered_by_intrusion(self, sensors: Mapping[str, SensorState]) -> bool:
        """Whether the panel is triggered, and no safety or water alarm explains that."""
        return self.is_triggered and not any(
            MIN_CAUSE_OFFSET_SECONDS <= start - self.since <= MAX_CAUSE_OFFSET_SECONDS
            for sensor in sensors.values()
            if sensor.traits.is_safety_critical
            for start in (sensor.alarm.began_by, sensor.finding.start if sensor.finding else -inf)
        )

    def apply_reading(self, reading: Reading, now: float) -> Change | None:
        if not isinstance(reading.value, NonValue):
            reading = replace(reading, value=parse_panel_state(reading.value) or reading.value)
        return super().apply_reading(reading, now)

    def _set_value(self, value: str, reading: Reading, now: float) -> Change:
        self._set_mode(value)
        return super()._set_value(value, reading, now)

    def set_hypothetical_value(self, value: str | None, now: float) -> Change:
        self.mode = None
        if value is not None:
            self._set_mode(value := parse_panel_state(value) or value)
        return super().set_hypothetical_value(value, now)

    def _set_mode(self, value: str) -> None:
        if value in (PENDING, TRIGGERED):
            # Where the mode before it was never received, a missed intruder is the worse error.
            self.mode = self.mode or ARMED_AWAY
        else:
            self.mode = parse_panel_state(value)

    def to_record(self) -> ChannelRecord:
        return {**super().to_record(), "mode": self.mode}

    def restore(self, record: ChannelRecord) -> None:
        super().restore(record)
        self.mode = record.get("mode")
        if self.value is not None:
            self._set_mode(self.value)


class ExitTracker:
    """Within `grace` of arming, a door that opens and closes with no later trip is the owner.

    That door's trip is withheld. It counts after all if the door stays open, or if any other trip
    follows within the home's `window`.
    """

    key = "exit"
    is_urgent = True

    def __init__(self, grace: float, window: float) -> None:
        self.door: str | None = None
        self._grace = grace
        self._window = window
        self._grace_end = self._opened_at = -inf

    @property
    def must_close_by(self) -> float:
        return max(self._grace_end, self._opened_at + MIN_EXIT_SECONDS)

    def reset(self, armed_at: float = -inf) -> None:
        self.door, self._grace_end = None, armed_at + self._grace

    def withhold_trip(self, sensor: SensorState, now: float) -> bool:
        """Return whether the trip of `sensor` may be the owner leaving."""
        is_door = sensor.traits.is_edge_triggered and sensor.model.spec.placement in (None, "door")
        if is_exit := is_door and self.door is None and sensor.alarm.began_by < self._grace_end:
            self.door, self._opened_at = sensor.name, now
        return is_exit

    def get_deadline(self, now: float) -> float:
        if self.door is None:
            return inf
        return self.must_close_by if now < self.must_close_by else self._opened_at + self._window

    def has_expired(self, now: float) -> bool:
        return now >= max(self._opened_at + self._window, self.must_close_by)

    def get_motion_deadline(self, sensors: Iterable[SensorState]) -> float:
        """Return the end of the window after the last indoor motion, or infinity if it goes on.

        A sensor that the owner set off on leaving cannot trip again while somebody keeps it on.
        """
        deadline = -inf
        for sensor in sensors:
            is_motion = sensor.traits.is_intrusion and not sensor.traits.is_edge_triggered
            is_indoors = sensor.model.spec.placement != "outdoors" and not sensor.is_bypassed
            # An alarm from long before the exit has lost its clear.
            if is_motion and is_indoors and sensor.alarm.began_by > self._opened_at - self._window:
                deadline = max(deadline, inf if sensor.value == ON else sensor.since + self._window)
        return deadline

    def to_record(self) -> ExitRecord:
        grace_end = None if self._grace_end == -inf else self._grace_end
        opened_at = self._opened_at if self.door else None
        return {"door": self.door, "grace_end": grace_end, "opened_at": opened_at}

    def restore(self, record: ExitRecord) -> None:
        self.door = record["door"]
        self._grace_end = -inf if record["grace_end"] is None else record["grace_end"]
        self._opened_at = -inf if record["opened_at"] is None else record["opened_at"]
