"""The store stays bounded, returns what was written, and opens in later releases."""

import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from edged.storage import migrations
from edged.storage.database import DatabaseWriter, read_snapshot
from edged.storage.history_reader import HistoryReader
from edged.storage.records import HistoryKind, HistoryRow, NotificationRow, OutboxRow, WriteBatch

FORMAT_1 = Path(__file__).with_name("format-1")


def test_the_store_stays_bounded_and_keeps_every_record_and_the_newest_history(tmp_path):
    rng, expected = random.Random(0), {}
    writer = DatabaseWriter(path := tmp_path / "edged.db", max_bytes=100_000)
    for number in range(600):
        batch, home = WriteBatch(), rng.choice("abc")
        if rng.random() < 0.02:
            batch.replace_home(home)
            expected.pop(home, None)
        records = {f"sensor/{rng.randrange(30)}": {"value": rng.randbytes(50).hex()}}
        batch.update_records(home, records)
        expected.setdefault(home, {}).update(records)
        batch.history.append(
            HistoryRow("a", number, HistoryKind.RECEIVED, "t", rng.randbytes(500).hex())
        )
        writer.commit(batch)
    writer.close()
    assert path.stat().st_size < 110_000
    assert read_snapshot(path).records == expected
    times = [message.time for message in HistoryReader(path).read_messages("a")]
    assert times == list(range(600 - len(times), 600))
    assert len(times) > 30


def test_a_large_batch_of_outbox_rows_is_inserted_and_deleted(tmp_path):
    rows = [OutboxRow(sequence, "topic", b"%d" % sequence) for sequence in range(1, 5001)]
    with closing(DatabaseWriter(tmp_path / "edged.db", 10**7)) as writer:
        writer.commit(WriteBatch(outbox_inserts=rows))
        writer.commit(WriteBatch(outbox_deletes=list(range(1, 2501))))
    assert read_snapshot(writer.path).outbox == rows[2500:]


def test_a_store_of_format_1_opens(broker, start_daemon, tmp_path):
    """The fixture was written by the first release. Never regenerate it."""
    (state := tmp_path / "daemon0/state").mkdir(parents=True)
    shutil.copy(FORMAT_1 / "edged.db", state)
    client = broker.connect_client("edged/house/alerts/+")
    daemon = start_daemon(broker, FORMAT_1 / "house.yaml")
    assert daemon.get_problems() == {}
    home = daemon.get_status()["homes"]["house"]
    assert home["context"]["mode"]["value"] == "away"
    assert home["sensors"]["smoke"]["finding"] is True
    assert home["alerts"]["fire"]["incident"].startswith("house-fire-")
    assert client.wait_for("edged/house/alerts/burglar").json["reason"] == "drill"
    reader = HistoryReader(state / "edged.db")
    assert [label.cause for label in reader.read_labels("house")] == ["fire"]
    assert [message.payload for message in reader.read_messages("house")][:2] == [b"away", b"ON"]


def test_the_migration_to_format_2_keeps_everything_and_adds_the_queue(tmp_path):
    def read_contents():
        reader = HistoryReader(path)
        messages = list(reader.read_messages("house", include_alerts=True))
        return read_snapshot(path), messages, reader.read_labels("house")

    path = Path(shutil.copy(FORMAT_1 / "edged.db", tmp_path))
    snapshot, messages, labels = read_contents()
    assert all((snapshot.records, snapshot.outbox, messages, labels))
    assert list(HistoryReader(path).read_responses("house")) == snapshot.notifications == []
    rows = [NotificationRow(f"house/{name}/alert/fire", b"{}") for name in "ab"]
    with closing(DatabaseWriter(path, 10**7)) as writer:
        writer.commit(WriteBatch(notification_inserts=rows))
        writer.commit(WriteBatch(notification_deletes=[rows[0].key]))
    with closing(sqlite3.connect(path)) as connection:
        assert migrations.read_format_version(connection) == migrations.FORMAT_VERSION
    snapshot.notifications = rows[1:]
    assert read_contents() == (snapshot, messages, labels)


@pytest.mark.parametrize("version", [1, 2])
def test_overwritten_changes_never_return_after_a_migration_or_reopening(
    tmp_path, monkeypatch, version
):
    path, rng = Path(shutil.copy(FORMAT_1 / "edged.db", tmp_path)), random.Random(version)
    with monkeypatch.context() as patch, closing(sqlite3.connect(path)) as connection:
        patch.setattr(migrations, "MIGRATIONS", migrations.MIGRATIONS[:version])
        migrations.apply_migrations(connection)
    monkeypatch.setattr("edged.storage.database.COMPACTION_ROW_COUNT", 7)
    monkeypatch.setattr("edged.storage.database.COMPACTION_BYTES", 3000)
    expected = read_snapshot(path).records
    with closing(DatabaseWriter(path, 10**7)) as writer:
        for _ in range(120):
            batch, home = WriteBatch(), rng.choice("ab")
            if rng.random() < 0.1:
                batch.replace_home(home)
                expected.pop(home, None)
            records = {rng.choice("xyz"): rng.randbytes(rng.choice([5, 50, 900])).hex()}
            batch.update_records(home, records)
            expected.setdefault(home, {}).update(records)
            writer.commit(batch)
            if rng.random() < 0.2:
                writer.close()
            assert read_snapshot(path).records == expected


def test_a_store_from_a_newer_release_is_not_modified(broker, start_daemon, house, tmp_path):
    (state := tmp_path / "daemon0/state").mkdir(parents=True)
    with closing(sqlite3.connect(state / "edged.db")) as database:
        database.execute(f"PRAGMA user_version = {migrations.FORMAT_VERSION + 1}")
    before = (state / "edged.db").read_bytes()
    daemon = start_daemon(broker, house)
    assert "newer edged" in daemon.wait_for_event("durability_lost")["detail"]
    daemon.stop()
    assert (state / "edged.db").read_bytes() == before


def test_a_failed_migration_is_rolled_back_and_a_valid_one_keeps_the_data(tmp_path, monkeypatch):
    path = Path(shutil.copy(FORMAT_1 / "edged.db", tmp_path))
    before, released = read_snapshot(path), migrations.MIGRATIONS
    add_column = "ALTER TABLE outbox ADD COLUMN extra TEXT;"
    monkeypatch.setattr(migrations, "FORMAT_VERSION", len(released) + 1)
    monkeypatch.setattr(migrations, "MIGRATIONS", (*released, add_column + "INVALID SQL;"))
    with closing(sqlite3.connect(path)) as connection, pytest.raises(sqlite3.OperationalError):
        migrations.apply_migrations(connection)
    monkeypatch.setattr(migrations, "MIGRATIONS", (*released, add_column))
    with closing(sqlite3.connect(path)) as connection:
        migrations.apply_migrations(connection)
        assert migrations.read_format_version(connection) == len(released) + 1
    assert read_snapshot(path) == before


def test_an_invalid_home_record_is_reported_and_the_home_runs(broker, start_daemon, house):
    daemon = start_daemon(broker, house)
    daemon.stop()
    with closing(DatabaseWriter(daemon.state_dir / "edged.db", 10**6)) as writer:
        writer.commit(WriteBatch(records={"house": {"ids": []}}))
    client = broker.connect_client("edged/house/alerts/fire")
    assert "saved state of house" in daemon.start().get_problems()["state_not_restored"]
    client.publish("house/smoke", "ON")
    assert client.wait_for("edged/house/alerts/fire").json["reason"] == "threshold"
