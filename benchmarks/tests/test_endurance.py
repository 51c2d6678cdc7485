"""The quick forms of benchmarks/long_run.py and benchmarks/soak.py."""

from benchmarks.long_run import simulate_days
from benchmarks.soak import run_soak

WRITE_AHEAD_LOG_MB = 4.3


def test_days_pass_with_flat_memory_and_a_bounded_store(tmp_path):
    first, _, last = simulate_days(tmp_path, days=3, history_mb=0.1)
    assert last.messages > 15_000
    assert last.memory_mib < first.memory_mib + 2
    assert last.store_mb < 0.2 + WRITE_AHEAD_LOG_MB
    assert last.problems == []


def test_a_stream_of_messages_loses_no_alarm(tmp_path):
    first, *_, last = run_soak(tmp_path, messages=20_000, history_mb=0.1)
    assert last.alerts == last.alarms > 1500
    assert last.memory_mib < first.memory_mib + 8
    assert last.store_mb < 0.2 + WRITE_AHEAD_LOG_MB
