"""One running home: its engine, and the records that the store keeps for it."""

import math
import os
from collections.abc import Mapping

from pydantic_core import to_json

from edged.daemon.clock import Clock
from edged.daemon.home_files import HomeFile
from edged.daemon.inference_budget import InferenceBudget
from edged.daemon.sinks import InputApplied
from edged.engine.engine import Engine
from edged.engine.history_markers import MARKER_TOPIC_LEVEL, MAX_BACKLOG_SECONDS, Marker
from edged.engine.records import Record
from edged.problems import ProblemRegistry
from edged.storage.records import IDS_KEY, IdsRecord, WriteBatch


def _generate_epoch() -> str:
    return os.urandom(3).hex()


class HomeRuntime:
    """An id is an epoch and a counter, so an alert that is raised again after a crash has the same
    id. Whenever a counter may have rolled back, the epoch changes, so that no id is reused."""

    def __init__(
        self,
        file: HomeFile,
        prefix: str,
        clock: Clock,
        saved: Mapping[str, Record],
        received_until: float | None,
        problems: ProblemRegistry,
    ) -> None:
        self.file = file
        self.name = file.home.name
        self.wake_at = math.inf  # the time of its live entry in the dispatcher's heap
        ids = saved.get(IDS_KEY, {})
        self._is_stored = ids.get("file") == file.digest
        self.engine = Engine(
            file.home,
            clock.now(),
            prefix=prefix,
            epoch=ids["epoch"] if self._is_stored else _generate_epoch(),
            wall_offset=clock.wall_offset,
            saved={key: record for key, record in saved.items() if key != IDS_KEY},
            stopped_at=received_until,
        )
        self.budget = InferenceBudget(self.engine, problems)
        self._marker_topic = f"{prefix}/{self.name}/{MARKER_TOPIC_LEVEL}"
        self._marked_at: float | None = None  # of the last backlog_start that has no end yet
        self.pause(clock.now(), received_until)

    def pause(self, now: float, received_until: float | None) -> None:
        if not self.engine.paused:
            self._outage_start = (
                self.engine.state.time if received_until is None else received_until
            )
        self.engine.pause(now, received_until)

    def build_marker(self, marker: Marker) -> InputApplied:
        return InputApplied(self._marker_topic, to_json(marker), False)

    def take_backlog_marker(self, now: float, has_input: bool) -> InputApplied | None:
        """Return the marker that must precede the next input in the history, if one is due."""
        if not self.engine.paused:
            was_marked, self._marked_at = self._marked_at is not None, None
            return self.build_marker({"backlog_end": 0}) if was_marked else None
        is_marked = self._marked_at is not None and now < self._marked_at + MAX_BACKLOG_SECONDS / 2
        if is_marked or not has_input:
            return None
        self._marked_at = now
        return self.build_marker({"backlog_start": round(now - self._outage_start, 3)})

    def renew_epoch(self) -> None:
        self.engine.epoch = _generate_epoch()
        self._is_stored = False

    def collect_changes(self, batch: WriteBatch) -> None:
        records = self.engine.take_changes().records
        if batch.is_full_snapshot or not self._is_stored:
            ids = IdsRecord(epoch=self.engine.epoch, file=self.file.digest)
            records = self.engine.get_records() | {IDS_KEY: ids}
            batch.replace_home(self.name)
            self._is_stored = True
        if records:
            batch.update_records(self.name, records)
