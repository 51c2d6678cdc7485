"""Which of a cause's priors applies, given the present and the recent context."""

from math import inf
from typing import NamedTuple

from edged.engine.records import CauseRecord
from edged.model.component import CauseModel


class PriorHoldover(NamedTuple):
    """An earlier prior that was higher than every one since."""

    row: int
    ended_at: float
    is_grace_over: bool = False


class CausePrior:
    is_urgent = True

    def __init__(self, model: CauseModel, grace: float) -> None:
        self.key = f"cause/{model.name}"
        self.model = model
        self.row = 0
        self.holdovers: list[PriorHoldover] = []
        self._grace = grace

    def set_row(self, row: int, ended_at: float | None, has_grace: bool) -> bool:
        """Return whether the row changed. With `ended_at`, a higher previous row is held over."""
        previous, self.row = self.row, row
        self.holdovers = [holdover for holdover in self.holdovers if self.is_higher(holdover.row)]
        if ended_at is not None and self.is_higher(previous):
            self.holdovers.append(PriorHoldover(previous, ended_at, is_grace_over=not has_grace))
        return row != previous

    def get_highest_row_since(self, start: float) -> int:
        for holdover in self.holdovers:
            if holdover.ended_at > start and not self.model.spec.memory:
                return holdover.row
        return self.row

    def get_deadline(self) -> float:
        ends = (holdover.ended_at for holdover in self.holdovers if not holdover.is_grace_over)
        return min(ends, default=inf) + self._grace

    def advance(self, now: float) -> bool:
        """Return whether the grace period of a holdover has just ended."""
        if now < self.get_deadline():
            return False
        self.holdovers = [
            holdover._replace(is_grace_over=True)
            if now >= holdover.ended_at + self._grace
            else holdover
            for holdover in self.holdovers
        ]
        return True

    def is_higher(self, row: int) -> bool:
        priors = self.model.priors
        return not self.model.spec.states and priors[row][1] > priors[self.row][1]

    def to_record(self) -> CauseRecord:
        return {
            "peaks": [
                {"row": row, "ended": ended_at, "swept": is_grace_over}
                for row, ended_at, is_grace_over in self.holdovers
            ]
        }

    def restore(self, record: CauseRecord) -> None:
        self.holdovers = [
            PriorHoldover(entry["row"], entry["ended"], entry["swept"])
            for entry in record["peaks"]
            if entry["row"] < len(self.model.priors)
        ]
