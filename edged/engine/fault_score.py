"""A running log Bayes factor for one failure mode of a sensor."""

from math import log
from typing import NamedTuple

from edged.config.values import DAY
from edged.engine.records import FaultScoreRecord

FAULT_LOG_THRESHOLD = log(1e5)
FAULT_CLEAR_LOG_THRESHOLD = log(10)
# The cap lets hours of normal readings outweigh any history.
MAX_LOG_SCORE = log(1e12)
MIN_FAULT_EVIDENCE_SECONDS = DAY


class FaultScore(NamedTuple):
    """The log factor over the latest run of readings that favours broken over working."""

    score: float = 0.0
    started_at: float = 0.0
    updated_at: float = 0.0
    decay_per_second: float = 0.0

    def get_score(self, now: float) -> float:
        return max(0.0, self.score - self.decay_per_second * (now - self.updated_at))

    def add(self, log_factor: float, now: float, decay_per_second: float) -> "FaultScore":
        previous = self.get_score(now)
        score = min(MAX_LOG_SCORE, max(0.0, previous + log_factor))
        return FaultScore(score, self.started_at if previous else now, now, decay_per_second)

    def is_conclusive(self, now: float) -> bool:
        duration = self.updated_at - self.started_at
        return duration >= MIN_FAULT_EVIDENCE_SECONDS and self.get_score(now) >= FAULT_LOG_THRESHOLD

    def to_record(self) -> FaultScoreRecord:
        return {
            "score": self.score,
            "began": self.started_at,
            "updated": self.updated_at,
            "fading": self.decay_per_second,
        }

    @classmethod
    def from_record(cls, record: FaultScoreRecord) -> "FaultScore":
        return cls(record["score"], record["began"], record["updated"], record["fading"])
