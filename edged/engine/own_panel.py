"""edged's own alarm panel, whose mode is set by commands instead of read from a topic."""

from math import inf

from edged.config.panel_modes import ARMED_AWAY, ARMED_MODES, ARMING, DISARMED
from edged.config.schema import Context
from edged.engine.panel import PanelState
from edged.engine.readings import PERSISTENT_CHANGE, TRANSIENT_CHANGE, Change, Reading
from edged.engine.records import ChannelRecord


class OwnPanel(PanelState):
    """Its value is never `pending` or `triggered`: edged's own alert is no evidence for itself."""

    def __init__(self, name: str, spec: Context, now: float) -> None:
        super().__init__(name, spec, now)
        self.value = self.mode = DISARMED
        self.code_hash = spec.code_hash
        self.exit_delay = spec.exit_delay
        self.arms_at = inf  # the end of the exit delay
        self.has_been_armed = False
        self.late_command_at = -inf  # when an advisory last reported an ignored command

    @property
    def requested_mode(self) -> str | None:
        """The mode of the last command, which applies once any exit delay has ended."""
        return ARMED_AWAY if self.mode == ARMING else self.mode

    def request_mode(self, mode: str, now: float) -> Change:
        """Only ARMED_AWAY has an exit delay, because nobody leaves in the other modes."""
        has_exit_delay = mode == ARMED_AWAY and self.exit_delay > 0
        self.arms_at = now + self.exit_delay if has_exit_delay else inf
        self.has_been_armed |= mode != DISARMED
        return self._enter_mode(ARMING if has_exit_delay else mode, now)

    def _enter_mode(self, mode: str, now: float) -> Change:
        self._set_value(mode, Reading(mode, now, now), now)
        return PERSISTENT_CHANGE

    def advance(self, now: float) -> Change:
        if now < self.arms_at:
            return TRANSIENT_CHANGE
        self.arms_at = inf
        return self._enter_mode(ARMED_AWAY, now)

    def get_deadline(self, now: float) -> float:
        return self.arms_at

    def to_record(self) -> ChannelRecord:
        arms_at = None if self.arms_at == inf else self.arms_at
        return {**super().to_record(), "arms_at": arms_at, "has_been_armed": self.has_been_armed}

    def restore(self, record: ChannelRecord) -> None:
        """`record` may be that of an external panel which the home file no longer has."""
        mode, arms_at = record.get("mode"), record.get("arms_at")
        if mode == ARMING and arms_at is not None:
            self.arms_at = arms_at
        elif mode not in ARMED_MODES:
            mode = DISARMED
        self.value = self.mode = mode
        self.since = record["since"]
        self.has_been_armed = record.get("has_been_armed", mode != DISARMED)
