"""Reads and writes the SQLite file.

An SD card wears by the page, so a commit writes only one compressed row of changed records and one
of history. The changes are periodically compacted into a row per home. The next generation of
changes then overwrites their rows, which touches one page where an insertion touches four.
"""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from edged.storage.compression import compress_change, compress_json, decompress_json
from edged.storage.migrations import apply_migrations, read_format_version
from edged.storage.records import (
    DAEMON_NAMESPACE,
    HistoryRow,
    LabelRow,
    NotificationRow,
    OutboxRow,
    RecordsByHome,
    StoreSnapshot,
    WriteBatch,
)

COMPACTION_ROW_COUNT = 1000
COMPACTION_BYTES = 4 << 20
ROWS_PER_STATEMENT = 2000
IS_CURRENT_GENERATION = "generation = (SELECT max(generation) FROM changes)"


def _execute_for_rows(
    connection: sqlite3.Connection, template: str, rows: Sequence[tuple[Any, ...]]
) -> None:
    """Execute `template` with a VALUES list of `rows` in place of its `{}`.

    `executemany` reacquires the GIL for every row, which takes milliseconds while the loop is busy.
    """
    for start in range(0, len(rows), ROWS_PER_STATEMENT):
        chunk = rows[start : start + ROWS_PER_STATEMENT]
        placeholders = ",".join([f"({','.join('?' * len(chunk[0]))})"] * len(chunk))
        parameters = [value for row in chunk for value in row]
        connection.execute(template.format(f"VALUES {placeholders}"), parameters)


def is_corruption_error(error: BaseException) -> bool:
    """False for transient errors: a full, read-only, locked or unreachable file."""
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    corruption_codes = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR
    return isinstance(error, sqlite3.DatabaseError) and code in corruption_codes


def open_read_only(path: Path) -> sqlite3.Connection:
    uri = path.absolute().as_uri()
    connection = sqlite3.connect(f"{uri}?mode=ro", uri=True, timeout=1)
    try:
        read_format_version(connection)
    except sqlite3.OperationalError:
        # A WAL reader needs the -shm file, which a read-only or full disk cannot create.
        # In exclusive locking mode SQLite keeps that index in memory instead.
        connection.close()
        connection = sqlite3.connect(f"{uri}?mode=ro&vfs=unix-none", uri=True)
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        try:
            read_format_version(connection)
        except sqlite3.OperationalError:
            connection.close()
            connection = sqlite3.connect(f"{uri}?immutable=1", uri=True)
            read_format_version(connection)
    return connection


def _read_changes(connection: sqlite3.Connection) -> WriteBatch:
    merged = WriteBatch()
    condition = IS_CURRENT_GENERATION if read_format_version(connection) > 2 else "1"
    query = f"SELECT packed FROM changes WHERE {condition} ORDER BY number"
    for (packed,) in connection.execute(query):
        change = decompress_json(packed)
        for home in change["replaced"]:
            merged.replace_home(home)
        for home, records in change["records"].items():
            merged.update_records(home, records)
    return merged


def _read_records(connection: sqlite3.Connection) -> RecordsByHome:
    changes = _read_changes(connection)
    base = {
        home: decompress_json(packed)
        for home, packed in connection.execute("SELECT home, packed FROM records")
        if home not in changes.replaced_homes
    }
    return base | {home: base.get(home, {}) | new for home, new in changes.records.items()}


def read_snapshot(path: Path) -> StoreSnapshot:
    if path.exists():
        with closing(open_read_only(path)) as connection:
            if version := read_format_version(connection):
                rows = connection.execute("SELECT number, topic, payload FROM outbox ORDER BY 1")
                outbox = list(map(OutboxRow._make, rows))
                query = "SELECT key, payload FROM notifications"
                queued = map(
                    NotificationRow._make, connection.execute(query) if version > 1 else ()
                )
                return StoreSnapshot(_read_records(connection), outbox, list(queued))
    return StoreSnapshot()


def read_home_names(connection: sqlite3.Connection) -> list[str]:
    changes = _read_changes(connection)
    names = {name for (name,) in connection.execute("SELECT home FROM records")}
    return sorted((names - changes.replaced_homes | changes.records.keys()) - {DAEMON_NAMESPACE})


def read_history_rows(connection: sqlite3.Connection, home: str) -> Iterator[HistoryRow]:
    """Paginated, so that a slow consumer does not block WAL checkpoints."""
    query = "SELECT number, packed FROM history WHERE number > ? AND instr(homes, ?) ORDER BY 1"
    last_number = 0
    while page := connection.execute(f"{query} LIMIT 200", (last_number, f" {home} ")).fetchall():
        last_number = page[-1][0]
        for _, packed in page:
            yield from (HistoryRow(*row) for row in decompress_json(packed) if row[0] == home)


def read_label_rows(connection: sqlite3.Connection) -> list[LabelRow]:
    rows = connection.execute("SELECT home, start, end, cause FROM labels ORDER BY number")
    return list(map(LabelRow._make, rows))


def quarantine_database(path: Path) -> tuple[Path, list[LabelRow]]:
    """Rename a corrupt store. Return its new path, and its labels if they are still readable."""
    labels: list[LabelRow] = []
    with suppress(sqlite3.Error), closing(open_read_only(path)) as connection:
        labels = read_label_rows(connection)
    timestamp = int(time.time())
    while (new_path := path.with_name(f"{path.name}.corrupt-{timestamp}")).exists():
        timestamp += 1
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{new_path}{suffix}")
    return new_path, labels


class DatabaseWriter:
    """The only writing connection, used by one thread at a time. It reopens after an error."""

    def __init__(self, path: Path, max_bytes: int) -> None:
        self.path = path
        self._max_bytes = max_bytes
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        self._bytes_since_pruning = max_bytes
        self._generation = self._change_row_count = self._change_bytes = 0

    def _open_connection(self) -> sqlite3.Connection:
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        self._connection = connection = sqlite3.connect(
            self.path, timeout=1, isolation_level=None, check_same_thread=False
        )
        read_format_version(connection)  # rejects a newer format before a PRAGMA modifies the file
        connection.executescript(
            # Small pages, because a commit rewrites every page that it touches.
            "PRAGMA page_size = 512; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            # The WAL index is written back too, and its first 4 kB page lists 990 frames.
            "PRAGMA cache_size = -256; PRAGMA wal_autocheckpoint = 950;"
            "PRAGMA journal_size_limit = 4194304; PRAGMA secure_delete = OFF;"
            "PRAGMA temp_store = MEMORY;"
        )
        apply_migrations(connection)
        self._inode = self.path.stat().st_ino
        self._generation, self._change_row_count, self._change_bytes = connection.execute(
            "SELECT ifnull(max(generation), 0), ifnull(max(number), 0), total(length(packed))"
            f" FROM changes WHERE {IS_CURRENT_GENERATION}"
        ).fetchone()
        return connection

    def commit(self, batch: WriteBatch) -> None:
        try:
            connection = self._connection or self._open_connection()
            if self.path.stat().st_ino != self._inode:
                raise OSError("the file was replaced")
            connection.execute("BEGIN IMMEDIATE")
            self._write_batch(connection, batch)
            byte_limit = min(COMPACTION_BYTES, self._max_bytes / 4)
            if self._change_row_count >= COMPACTION_ROW_COUNT or self._change_bytes >= byte_limit:
                self._compact_changes(connection, keep_rows=self._change_bytes < byte_limit)
            if self._bytes_since_pruning >= self._max_bytes / 100:
                self._prune_history(connection)
            connection.execute("COMMIT")
        except Exception:
            self.close()
            raise

    def _write_change(self, connection: sqlite3.Connection, batch: WriteBatch) -> None:
        packed = compress_change({"replaced": batch.replaced_homes, "records": batch.records})
        self._change_row_count += 1
        connection.execute(
            "INSERT INTO changes (number, packed, generation) VALUES (?, ?, ?) ON CONFLICT (number)"
            " DO UPDATE SET packed = excluded.packed, generation = excluded.generation",
            (self._change_row_count, packed, self._generation),
        )
        self._change_bytes += len(packed)
        self._bytes_since_pruning += len(packed)

    def _write_batch(self, connection: sqlite3.Connection, batch: WriteBatch) -> None:
        self._write_change(connection, batch)
        if batch.history:
            homes = " ".join({row.home for row in batch.history})
            packed = compress_json(batch.history)
            connection.execute("INSERT INTO history VALUES (NULL, ?, ?)", (f" {homes} ", packed))
            self._bytes_since_pruning += len(packed)
        if batch.is_full_snapshot:
            connection.execute("DELETE FROM outbox")
            connection.execute("DELETE FROM notifications")
        deleted_keys = [(key,) for key in batch.notification_deletes]
        _execute_for_rows(connection, "DELETE FROM notifications WHERE key IN ({})", deleted_keys)
        _execute_for_rows(
            connection, "INSERT OR REPLACE INTO notifications {}", batch.notification_inserts
        )
        deleted_rows = [(sequence,) for sequence in batch.outbox_deletes]
        _execute_for_rows(connection, "DELETE FROM outbox WHERE number IN ({})", deleted_rows)
        _execute_for_rows(connection, "INSERT OR REPLACE INTO outbox {}", batch.outbox_inserts)
        _execute_for_rows(
            connection, "INSERT INTO labels (home, start, end, cause) {}", batch.labels
        )

    def _compact_changes(self, connection: sqlite3.Connection, *, keep_rows: bool) -> None:
        changes = _read_changes(connection)
        for home in changes.replaced_homes:
            connection.execute("DELETE FROM records WHERE home = ?", (home,))
        for home, new in changes.records.items():
            query = "SELECT packed FROM records WHERE home = ?"
            row = connection.execute(query, (home,)).fetchone()
            packed = compress_json(decompress_json(row[0]) | new if row else new)
            connection.execute("INSERT OR REPLACE INTO records VALUES (?, ?)", (home, packed))
        if not keep_rows:
            connection.execute("DELETE FROM changes")
        self._generation += 1
        self._change_row_count = self._change_bytes = 0
        self._write_change(connection, WriteBatch())  # makes the kept rows obsolete

    def _prune_history(self, connection: sqlite3.Connection) -> None:
        self._bytes_since_pruning = 0
        select_used_bytes = (
            "SELECT (page_count - freelist_count) * page_size"
            " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        delete_oldest_percent = (
            "DELETE FROM history WHERE number <= (SELECT min(number) FROM history) * 0.99"
            " + (SELECT max(number) FROM history) * 0.01 + 0.5"
        )
        while connection.execute(select_used_bytes).fetchone()[0] > self._max_bytes:
            if not connection.execute(delete_oldest_percent).rowcount:
                break

    def close(self) -> None:
        if self._connection:
            with suppress(sqlite3.Error):
                self._connection.close()
            self._connection = None
