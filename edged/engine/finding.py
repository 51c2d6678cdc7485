"""A finding: a sensor's alarm as evidence, from its start until `hold` after it last sounded."""

from typing import NamedTuple

from edged.engine.records import FindingRecord


class Finding(NamedTuple):
    start: float
    changed_at: float  # when it last began or stopped sounding
    is_sounding: bool
    sounded_before: float  # seconds sounded up to `changed_at`
    latest_start: float

    def get_sounded(self, now: float) -> float:
        return self.sounded_before + (now - self.changed_at if self.is_sounding else 0.0)

    def get_last_sounded(self, now: float) -> float:
        return now if self.is_sounding else self.changed_at

    def to_record(self) -> FindingRecord:
        return {
            "start": self.start,
            "changed": self.changed_at,
            "sounding": self.is_sounding,
            "sounded_before": self.sounded_before,
            "latest_start": self.latest_start,
        }

    @classmethod
    def from_record(cls, record: FindingRecord) -> "Finding":
        return cls(
            record["start"],
            record["changed"],
            record["sounding"],
            record["sounded_before"],
            record["latest_start"],
        )
