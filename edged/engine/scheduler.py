"""A heap of timers, with at most one live timer for each owner."""

import heapq
from collections.abc import Hashable, Iterator
from math import inf
from typing import Generic, TypeVar

Owner = TypeVar("Owner", bound=Hashable)

MAX_SUPERSEDED_TIMER_COUNT = 1000


class Scheduler(Generic[Owner]):
    """An owner may be woken early, so on each wake it must schedule its next deadline again."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, int, Owner]] = []
        self._deadlines: dict[Owner, float] = {}
        self._sequence = 0
        self.next_deadline = inf

    def schedule(self, owner: Owner, deadline: float, rank: int = 1) -> None:
        """Wake `owner` no later than `deadline`. At one instant, the lower `rank` goes first."""
        if deadline < self._deadlines.get(owner, inf):
            self._deadlines[owner] = deadline
            self._sequence += 1
            heapq.heappush(self._heap, (deadline, rank, self._sequence, owner))
            if len(self._heap) > 2 * len(self._deadlines) + MAX_SUPERSEDED_TIMER_COUNT:
                self._remove_superseded()
            self.next_deadline = self._heap[0][0]

    def pop_due(self, now: float) -> Iterator[Owner]:
        """Yield each owner that is due by `now`, including those scheduled while iterating."""
        while self._heap and self._heap[0][0] <= now:
            deadline, _, _, owner = heapq.heappop(self._heap)
            self.next_deadline = self._heap[0][0] if self._heap else inf
            if self._deadlines.get(owner) == deadline:
                del self._deadlines[owner]
                yield owner

    def _remove_superseded(self) -> None:
        live = {
            timer[3]: timer for timer in self._heap if self._deadlines.get(timer[3]) == timer[0]
        }
        self._heap = sorted(live.values())
