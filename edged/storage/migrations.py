"""The SQL schema. `PRAGMA user_version` is the number of migrations applied to a store."""

import sqlite3

# Append only. Readers open a store before the writer migrates it, so they accept every version.
MIGRATIONS = (
    """
    CREATE TABLE records (home TEXT PRIMARY KEY, packed BLOB NOT NULL);
    CREATE TABLE changes (number INTEGER PRIMARY KEY, packed BLOB NOT NULL);
    CREATE TABLE history (number INTEGER PRIMARY KEY, homes TEXT NOT NULL, packed BLOB NOT NULL);
    CREATE TABLE outbox (number INTEGER PRIMARY KEY, topic TEXT NOT NULL, payload BLOB NOT NULL);
    CREATE TABLE labels (
        number INTEGER PRIMARY KEY, home TEXT NOT NULL,
        start REAL NOT NULL, end REAL NOT NULL, cause TEXT NOT NULL
    );
    """,
    # History rows of HistoryKind.RESPONSE begin with this format too.
    "CREATE TABLE notifications (key TEXT PRIMARY KEY, payload BLOB NOT NULL) WITHOUT ROWID;",
    # Rows of `changes` may use compression.CHANGES_DICTIONARY from this format on.
    "ALTER TABLE changes ADD COLUMN generation INTEGER NOT NULL DEFAULT 0;",
)
FORMAT_VERSION = len(MIGRATIONS)


class NewerFormatError(sqlite3.Error):
    def __init__(self, version: int) -> None:
        super().__init__(
            f"store format {version} is from a newer edged; this release reads up to "
            f"format {FORMAT_VERSION}"
        )


def read_format_version(connection: sqlite3.Connection) -> int:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise NewerFormatError(version)
    return int(version)


def apply_migrations(connection: sqlite3.Connection) -> None:
    """Apply each missing migration in its own transaction."""
    for index in range(read_format_version(connection), len(MIGRATIONS)):
        connection.executescript(
            f"BEGIN; {MIGRATIONS[index]} PRAGMA user_version = {index + 1}; COMMIT;"
        )
