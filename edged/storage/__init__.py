"""The SQLite store: record schemas, migrations, commit scheduling and the history reader."""
