"""Benchmark results are valid only if the harness detects a lost or incorrect alert."""

import sys
from contextlib import closing

import pytest

from benchmarks.harness import synthetic_homes
from benchmarks.harness.load_generator import LoadGenerator
from benchmarks.harness.system_under_test import BenchmarkError, EdgedProcess
from benchmarks.latency_comparison import ROWS, format_cells
from edged import Engine, home_from_data, read_history, replay
from tests.support.broker import Broker


@pytest.fixture
def generator(tmp_path):
    if sys.platform != "linux":
        pytest.skip("the benchmarks read Linux's process clocks")
    with Broker(tmp_path / "broker") as broker:
        edged = EdgedProcess(
            "edged", tmp_path, broker.port, [synthetic_homes.build_rooms("home", 12)]
        )
        generator = LoadGenerator(edged, broker.port)
        with edged, closing(generator.client):
            generator.start()
            yield generator


def test_every_alarm_is_timed_and_a_missing_alert_invalidates_the_result(generator):
    assert (
        len(
            generator.send_at_fixed_rate(
                generator.messages.generate_stream(50), 0.1, timeout=30
            ).latencies
        )
        == 50
    )

    alarm, _ = generator.messages.generate_alarm()
    unsent_alarm = [(alarm, (alarm.detector.topic, b'{"alarm": false}'))]
    assert generator.send_at_fixed_rate(unsent_alarm, 0.01, timeout=0.1).latencies == []


def test_an_alert_with_other_evidence_is_rejected(generator):
    alarm, reports = generator.messages.generate_alarm()
    generator.send(reports)
    with pytest.raises(BenchmarkError, match="expected alarms"):
        generator.wait_for_alert(alarm._replace(sounding=frozenset(alarm.room.sensors)))


def test_each_alarm_alerts_once_and_the_posteriors_vary():
    rooms = synthetic_homes.build_rooms("home", 12)
    engine, messages = (
        Engine(home_from_data(synthetic_homes.build_home(rooms)), 0.0),
        synthetic_homes.MessageGenerator(rooms),
    )
    for report in messages.generate_all_clear():
        engine.receive(*report, 0.0)
    posteriors = set()
    for index, (alarm, report) in enumerate(messages.generate_stream(200)):
        alerts = [p.payload for p in engine.receive(*report, index / 50) if "/alerts/" in p.topic]
        assert [alert["alert"] for alert in alerts] == ([alarm.room.name] if alarm else [])
        posteriors.update(alert["posterior"] for alert in alerts)
    assert len(posteriors) > 100


def test_a_simulated_day_has_a_reading_for_every_sensor(tmp_path):
    data, path = synthetic_homes.build_house(2), tmp_path / "history.jsonl"
    synthetic_homes.save_history(synthetic_homes.simulate_events(data, days=1), path)
    published = replay(home_from_data(data), read_history(path))
    health = {p.topic.split("/")[-1]: p.payload["status"] for p in published if "health" in p.topic}
    assert health == dict.fromkeys(data["sensors"], "ok")


def test_each_target_of_a_row_is_evaluated_separately():
    *_, targets = format_cells(ROWS[0], {"p50": {"edged": 1.0, "hass": 2.0, "echo": 0.5}})
    assert targets == "met (<= 0.5x Home Assistant); MISSED (<= 1.4x echo)"
