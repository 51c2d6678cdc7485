"""Read-only access to a store's history and labels, whether or not its daemon is running."""

import math
import sqlite3
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic_core import from_json

from edged.engine.history_markers import MARKER_TOPIC_LEVEL, parse_marker
from edged.engine.messages import Label, Message
from edged.errors import InputError, format_suggestion
from edged.storage import database
from edged.storage.records import HistoryKind, HistoryRow, ResponseRecord

COMMITS_PER_READ = 2000


def is_advisory(kind: HistoryKind, topic: str) -> bool:
    """Rows of HistoryKind.ALERT hold both alerts and advisories, which differ in their topic."""
    return kind == HistoryKind.ALERT and topic.rpartition("/")[0].endswith("/advisories")


MIN_IDLE_SECONDS = 600.0


def _remove_backward_steps(messages: Iterator[Message], home: str) -> Iterator[Message]:
    """After the clock steps back, shift the times forward, so that order and durations hold.

    The shift is then taken out of gaps longer than MIN_IDLE_SECONDS, until it is zero.
    """
    marker_suffix, shift, previous = f"/{home}/{MARKER_TOPIC_LEVEL}", 0.0, -math.inf
    for message in messages:
        if message.topic.endswith(marker_suffix):
            shift -= min(0.0, parse_marker(message.payload).get("clock_step", 0.0))
        time = max(previous, message.time, min(message.time + shift, previous + MIN_IDLE_SECONDS))
        shift, previous = time - message.time, time
        yield message._replace(time=time) if shift else message


class HistoryReader:
    def __init__(self, path: Path) -> None:
        self.path = path

    def resolve_home_name(self, name: str | None) -> str:
        """Validate `name`. None selects the only home."""
        with self._open_connection() as connection:
            names = database.read_home_names(connection)
        if name is None and len(names) != 1:
            raise InputError(f"select a home with --home{format_suggestion('', names)}")
        if name is not None and name not in names:
            raise InputError(f"{self.path} has no home '{name}'{format_suggestion(name, names)}")
        return name or names[0]

    def read_messages(
        self, home: str, *, include_inputs: bool = True, include_alerts: bool = False
    ) -> Iterator[Message]:
        """Yield messages in processing order. Inputs are readings, context and commands."""
        messages = self._read_stored_messages(home, include_inputs, include_alerts)
        return _remove_backward_steps(messages, home) if include_inputs else messages

    def _read_stored_messages(
        self, home: str, include_inputs: bool, include_alerts: bool
    ) -> Iterator[Message]:
        with self._open_connection() as connection:
            for _, time, kind, topic, payload in database.read_history_rows(connection, home):
                if kind == HistoryKind.RESPONSE or is_advisory(kind, topic):
                    continue
                if include_alerts if kind == HistoryKind.ALERT else include_inputs:
                    yield Message(time, topic, payload.encode(), kind == HistoryKind.RETAINED)

    def read_responses(self, home: str) -> Iterator[ResponseRecord]:
        """Yield who was told, who acknowledged and which action ran, oldest first."""
        with self._open_connection() as connection:
            for row in database.read_history_rows(connection, home):
                if row.kind == HistoryKind.RESPONSE:
                    yield from_json(row.payload)

    def get_commit_range(self) -> range:
        """Return the numbers of the stored commits. Each commit holds one or more history rows."""
        query = "SELECT (SELECT min(number) FROM history), (SELECT max(number) FROM history)"
        with self._open_connection() as connection:
            first, last = connection.execute(query).fetchone()
        return range(first, last + 1) if first else range(1, 1)

    def read_commits(
        self, numbers: range, home: str | None = None, *, skip_inputs: bool = False
    ) -> list[tuple[int, HistoryRow]]:
        """Return the rows of the commits in `numbers`, in order, each with its commit's number."""
        query = "SELECT number, packed FROM history WHERE number >= ? AND number < ?"
        parameters = numbers.start, numbers.stop, f" {home} " if home else " "
        rows = []
        with self._open_connection() as connection:
            for number, packed in connection.execute(f"{query} AND instr(homes, ?)", parameters):
                try:
                    text = zlib.decompress(packed)
                    # Nearly all commits hold only inputs, and are not worth parsing.
                    if skip_inputs and b',2,"' not in text and b',3,"' not in text:
                        continue
                    rows += [(number, HistoryRow(*row)) for row in from_json(text)]
                except (zlib.error, ValueError, TypeError):
                    raise sqlite3.DatabaseError(f"history row {number} is corrupt") from None
        first_kind = HistoryKind.ALERT if skip_inputs else HistoryKind.RECEIVED
        return [(n, row) for n, row in rows if home in (None, row.home) and row.kind >= first_kind]

    def read_inputs_since(self, home: str, unix_time: float) -> Iterator[Message]:
        """Yield the inputs from about `unix_time`, without reading the earlier commits."""

        def get_commit_time(number: int) -> float:
            rows = self.read_commits(range(number, number + 1))
            return rows[0][1].unix_time if rows else 0.0

        numbers = self.get_commit_range()
        numbers = numbers[bisect_left(numbers, unix_time, key=get_commit_time) :]
        for index in range(0, len(numbers), COMMITS_PER_READ):
            yield from self.read_inputs(home, numbers[index : index + COMMITS_PER_READ])

    def read_inputs(self, home: str, numbers: range) -> list[Message]:
        return [
            Message(time, topic, payload.encode(), kind == HistoryKind.RETAINED)
            for _, (_, time, kind, topic, payload) in self.read_commits(numbers, home)
            if kind in (HistoryKind.RECEIVED, HistoryKind.RETAINED)
        ]

    def read_labels(self, home: str) -> list[Label]:
        with self._open_connection() as connection:
            rows = database.read_label_rows(connection)
        return [Label(row.start, row.end, row.cause) for row in rows if row.home == home]

    @contextmanager
    def _open_connection(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.open("rb").close()  # SQLite's own error does not name the cause
            with closing(database.open_read_only(self.path)) as connection:
                yield connection
        except FileNotFoundError:
            raise InputError(f"{self.path.parent} contains no store; check --state-dir") from None
        except PermissionError:
            raise InputError(f"no permission to read {self.path}; try sudo") from None
        except sqlite3.Error as error:
            raise InputError(f"{self.path} cannot be read: {error}") from None
