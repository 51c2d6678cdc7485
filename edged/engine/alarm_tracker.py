"""Turns one sensor's alarms and clears into a finding, and into spans for the backstops."""

from math import inf

from edged.engine.finding import Finding
from edged.engine.readings import PERSISTENT_CHANGE, AlarmSpan, Change, Reading
from edged.engine.records import AlarmRecord
from edged.model.component import SensorModel

# On a sensor with `for`, a clear shorter than this does not end the alarm.
MAX_IGNORED_CLEAR_SECONDS = 2.0


class AlarmTracker:
    """An alarm in a backlog is counted as of now, and backdated once its end is known."""

    def __init__(self, model: SensorModel) -> None:
        self.finding: Finding | None = None
        self.began_by = -inf  # the latest time at which the present alarm can have begun
        self.min_expiry = -inf  # the finding is kept until then, whatever its `hold`
        self._model = model
        self._delay = model.spec.delay
        self._is_raised = False
        self._is_unsettled = False  # it came from a backlog and has not been backdated
        self._onset = -inf  # the event time of the present or last alarm
        self._counts_at = inf  # when an alarm that waits for `for` becomes evidence
        self._cleared_at = self._cleared_by = -inf
        self._values: list[str] = []  # the finding's different alarm values, for `min_readings`

    @property
    def is_countable(self) -> bool:
        """Whether backstops count the present alarm."""
        min_readings = self._model.spec.min_readings
        return min_readings == 1 or len(self._values) >= min_readings

    def raise_alarm(self, reading: Reading, now: float) -> Change:
        self._is_raised = True
        self.add_value(reading.text)
        if reading.latest_time - self._cleared_at < min(self._delay, MAX_IGNORED_CLEAR_SECONDS):
            if self._counts_at == inf and not self._model.traits.is_edge_triggered:
                return self.start_finding(now, now)
            return self._count_if_due(now) or PERSISTENT_CHANGE
        self._onset, self.began_by = reading.event_time, reading.latest_time
        if self._model.traits.is_safety_critical:
            self._onset = max(self._onset, self._cleared_by)
        self._is_unsettled = reading.is_backlog
        self._counts_at = now + self._delay
        return self._count_if_due(now) or PERSISTENT_CHANGE

    def add_value(self, text: str) -> Change | None:
        """Note a value of the present alarm. Return a change if `min_readings` needed it."""
        if self.is_countable or text in self._values:
            return None
        self._values.append(text)
        finding = self.finding
        if self.is_countable and finding and finding.is_sounding:
            return Change(span=AlarmSpan(finding.changed_at, inf))
        return PERSISTENT_CHANGE

    def clear_alarm(self, reading: Reading, now: float) -> Change:
        if not self._is_raised:
            return PERSISTENT_CHANGE
        change = PERSISTENT_CHANGE
        if self._counts_at != inf:
            has_lasted = reading.latest_time - self._onset >= self._delay
            change = self._count(now) if has_lasted else Change(is_bounce=True)
        if (finding := self.finding) and finding.is_sounding:
            span = AlarmSpan(finding.changed_at, now)
            if self._model.traits.is_safety_critical and reading.is_backlog:
                start = self._onset + self._delay if self._is_unsettled else span.start
                span = AlarmSpan(start, max(start, reading.latest_time))
            sounded = finding.sounded_before + span.end - span.start
            self.finding = Finding(finding.start, now, False, sounded, finding.latest_start)
            change = change._replace(span=span if self.is_countable else None)
            self._expire_finding(now)
        self._is_raised = self._is_unsettled = False
        self._cleared_at, self._cleared_by = reading.event_time, reading.latest_time
        return change

    def settle_backlog(self, now: float) -> Change | None:
        """Backdate an alarm that still lasts to the earliest time at which it can have begun."""
        if not self._is_unsettled:
            return None
        self._is_unsettled = False
        change = PERSISTENT_CHANGE
        if self._counts_at != inf:
            self._counts_at = self._onset + self._delay
            change = self._count_if_due(now) or change
        finding = self.finding
        if finding and finding.is_sounding and self._model.traits.is_safety_critical:
            start = min(finding.changed_at, self._onset + self._delay)
            self.finding = finding._replace(start=min(finding.start, start), changed_at=start)
            change = change._replace(span=AlarmSpan(start, inf) if self.is_countable else None)
        return change

    def start_finding(self, now: float, trip_time: float) -> Change:
        finding, is_sounding = self.finding, not self._model.traits.is_edge_triggered
        start, sounded = (finding.start, finding.sounded_before) if finding else (now, 0.0)
        self.finding = Finding(start, now, is_sounding, sounded, now)
        span = AlarmSpan(now, inf if is_sounding else now) if self.is_countable else None
        return Change(trip_time=min(trip_time, now), span=span)

    def dismiss(self) -> Change | None:
        """End the finding. An alarm that still lasts is no evidence until it has cleared."""
        if not self.finding and self._counts_at == inf:
            return None
        self.finding, self._counts_at, self._values = None, inf, []
        return PERSISTENT_CHANGE

    def advance(self, now: float) -> Change | None:
        has_expired = self._expire_finding(now)
        return self._count_if_due(now) or (PERSISTENT_CHANGE if has_expired else None)

    def get_deadline(self) -> float:
        return min(self._counts_at if self._is_raised else inf, self._get_expiry())

    def _count_if_due(self, now: float) -> Change | None:
        return self._count(now) if self._is_raised and now >= self._counts_at else None

    def _count(self, now: float) -> Change:
        self._counts_at = inf
        return self.start_finding(now, self._onset + self._delay)

    def _get_expiry(self) -> float:
        finding = self.finding
        if not finding or finding.is_sounding:
            return inf
        return max(finding.changed_at + self._model.hold, self.min_expiry)

    def _expire_finding(self, now: float) -> bool:
        if has_expired := now >= self._get_expiry():
            self.finding, self._values = None, []
        return has_expired

    def to_record(self) -> AlarmRecord:
        return {
            "raised": self._is_raised,
            "unsettled": self._is_unsettled,
            "onset": None if self._onset == -inf else self._onset,
            "began_by": None if self.began_by == -inf else self.began_by,
            "counts_at": None if self._counts_at == inf else self._counts_at,
            "cleared_at": None if self._cleared_at == -inf else self._cleared_at,
            "cleared_by": None if self._cleared_by == -inf else self._cleared_by,
            "values": list(self._values),
        }

    def restore(self, finding: Finding | None, record: AlarmRecord | None) -> None:
        self.finding = finding
        if record is None:
            self._is_raised = finding is not None and finding.is_sounding
            return
        self._is_raised, self._is_unsettled = record["raised"], record["unsettled"]
        times = record["onset"], record["began_by"], record["cleared_at"], record["cleared_by"]
        self._onset, self.began_by, self._cleared_at, self._cleared_by = (
            -inf if time is None else time for time in times
        )
        self._counts_at = inf if record["counts_at"] is None else record["counts_at"]
        self._values = list(record["values"])
