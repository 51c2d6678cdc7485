"""An in-memory index of a store's incidents and advisories, for reviewing them."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from pydantic_core import from_json

from edged.config.schema import Home
from edged.engine.messages import Label
from edged.engine.payloads import AdvisoryPayload, AlertPayload
from edged.engine.times import parse_time
from edged.storage.history_reader import HistoryReader, is_advisory
from edged.storage.records import HistoryKind, HistoryRow, ResponseRecord

COMMITS_PER_READ = 5000
MAX_ENTRY_COUNT = 10_000  # for each home; older entries are not indexed

EntryType = Literal["incident", "drill", "below_threshold", "trouble", "restored"]


@dataclass(slots=True)
class TimelineEntry:
    """An incident, a drill or an advisory. It is described by its earliest row."""

    id: str
    type: EntryType = "incident"
    time: float = 0.0
    first_alarm_at: float = 0.0
    title: str = ""  # empty until the row that opened it has been read
    message: str = ""
    alert: str | None = None
    is_urgent: bool = False
    closed_at: float | None = None
    closing_message: str = ""
    is_acknowledged: bool = False
    commit_numbers: set[int] = field(default_factory=set)

    @property
    def end(self) -> float:
        return max(self.closed_at or self.time, self.first_alarm_at + 1)


@dataclass
class EntryDetails:
    alerts: list[AlertPayload]
    responses: list[ResponseRecord]

    def list_outcomes(self) -> list[ResponseRecord]:
        """Return the responses, with a queued notification only while it has no outcome."""
        last = {(response["type"], response["name"]): response for response in self.responses}
        return [
            response
            for response in self.responses
            if response["status"] not in ("queued", "superseded")
            or (
                response["status"] == "queued"
                and last["notification", response["name"]] is response
            )
        ]


class TimelineIndex:
    """The store has no index, so this reads it once, newest first, and then only what is new.

    Its methods may be called from several threads.
    """

    def __init__(self, reader: HistoryReader) -> None:
        self.reader = reader
        self._lock = threading.Lock()
        self._stored = range(0)
        self._indexed: range | None = None
        self._entries: dict[str, dict[str, TimelineEntry]] = defaultdict(dict)

    @property
    def progress(self) -> float:
        return min(1.0, len(self._indexed or ()) / len(self._stored)) if self._stored else 1.0

    def index_new_commits(self) -> set[str]:
        """Return the homes whose entries may have changed."""
        with self._lock:
            self._stored = stored = self.reader.get_commit_range()
            if self._indexed is None or stored.stop < self._indexed.stop:  # or a new store
                self._entries.clear()
                start = max(stored.start, stored.stop - COMMITS_PER_READ)
                self._indexed = range(start, start)
            numbers = range(self._indexed.stop, stored.stop)
            rows = self.reader.read_commits(numbers, skip_inputs=True) if numbers else []
            self._add_rows(rows)
            self._indexed = range(self._indexed.start, stored.stop)
        return {row.home for _, row in rows}

    def index_older_commits(self) -> bool:
        """Read one more batch. Return False if there was none."""
        if (indexed := self._indexed) is None or indexed.start <= self._stored.start:
            return False
        numbers = range(max(self._stored.start, indexed.start - COMMITS_PER_READ), indexed.start)
        rows = self.reader.read_commits(numbers, skip_inputs=True)
        with self._lock:
            if self._indexed is not None and self._indexed.start == numbers.stop:
                self._add_rows(row for row in rows if self._has_capacity(row[1].home))
                self._indexed = range(numbers.start, self._indexed.stop)
        return True

    def list_entries(self, home: str) -> list[TimelineEntry]:
        """Return the entries of `home`, newest first."""
        with self._lock:
            entries = [entry for entry in self._entries.get(home, {}).values() if entry.title]
        return sorted(entries, key=lambda entry: -entry.time)

    def get_entry(self, home: str, entry_id: str) -> TimelineEntry | None:
        entry = self._entries.get(home, {}).get(entry_id)
        return entry if entry and entry.title else None

    def read_details(self, home: str, entry: TimelineEntry) -> EntryDetails:
        details = EntryDetails([], [])
        with self._lock:
            numbers = sorted(entry.commit_numbers)
        for number in numbers:
            commit = range(number, number + 1)
            for _, row in self.reader.read_commits(commit, home, skip_inputs=True):
                payload = from_json(row.payload)
                if payload.get("incident") != entry.id or is_advisory(row.kind, row.topic):
                    continue
                is_response = row.kind == HistoryKind.RESPONSE
                (details.responses if is_response else details.alerts).append(payload)
        return details

    def _has_capacity(self, home: str) -> bool:
        return len(self._entries[home]) < MAX_ENTRY_COUNT

    def _add_rows(self, rows: Iterable[tuple[int, HistoryRow]]) -> None:
        for number, row in rows:
            payload = from_json(row.payload)
            if not (entry_id := payload.get("incident") or payload.get("id")):
                continue
            entry = self._entries[row.home].setdefault(entry_id, TimelineEntry(entry_id))
            entry.commit_numbers.add(number)
            if row.kind == HistoryKind.RESPONSE:
                entry.is_acknowledged |= payload["type"] == "acknowledgement"
            elif is_advisory(row.kind, row.topic):
                _apply_advisory(entry, row.unix_time, payload)
            elif not entry.title or row.unix_time < entry.time:
                _apply_first_alert(entry, row.unix_time, payload)


def _apply_advisory(entry: TimelineEntry, time: float, advisory: AdvisoryPayload) -> None:
    if advisory["type"] == "closed":
        entry.closed_at, entry.closing_message = time, advisory["message"]
        return
    entry.type, entry.alert = advisory["type"], advisory["alert"]
    entry.time = entry.first_alarm_at = time
    entry.title, entry.message = advisory["title"], advisory["message"]
    entry.is_urgent = advisory["urgent"]


def _apply_first_alert(entry: TimelineEntry, time: float, alert: AlertPayload) -> None:
    entry.type = "drill" if alert["reason"] == "drill" else "incident"
    entry.time, entry.alert, entry.is_urgent = time, alert["alert"], entry.type == "incident"
    alarms = (parse_time(item["since"]) for item in alert["evidence"] if item["state"] == "alarm")
    entry.first_alarm_at = min([time, *alarms])
    # An alert that was stored in format 1 has neither a title nor a message.
    entry.title = alert.get("title") or alert["alert"]
    entry.message = alert.get("message") or alert["summary"]


def find_verdict(entry: TimelineEntry, home: Home | None, labels: list[Label]) -> bool | None:
    """Return whether the incident `entry` was last labelled real, or None if it has no label."""
    names = {entry.alert}
    if home and entry.alert in home.alerts:
        names.update(cause for cause, _ in home.get_event_terms(entry.alert))
    for start, end, cause in reversed(labels):
        if start <= entry.end and end >= entry.first_alarm_at:
            name = cause.removeprefix("not ")
            if name in names:
                return name == cause
    return None
