"""When commits start and time out, and what the scheduler then treats as durable."""

import asyncio
import math

import pytest

from edged.problems import ProblemRegistry
from edged.storage.commit_policy import (
    CommitPriority,
    get_ack_priority,
    get_start_time,
    get_timeout_time,
)
from edged.storage.commit_scheduler import CommitScheduler
from edged.storage.database import DatabaseWriter, read_snapshot
from edged.storage.records import RUNNING_KEY

ROUTINE, URGENT, BLOCKING = CommitPriority


@pytest.mark.parametrize(
    ("priority", "last_start", "failure_count", "expected"),
    [
        (ROUTINE, -math.inf, 0, 101.5),
        (ROUTINE, 100, 0, 101.5),
        (URGENT, -math.inf, 0, 100.003),
        (URGENT, 99.99, 0, 100.04),
        (BLOCKING, 100, 0, 100),
        (BLOCKING, 100, 1, 100.25),
        (BLOCKING, 100, 3, 101),
        (URGENT, 100, 10_000, 130),
    ],
)
def test_start_time(priority, last_start, failure_count, expected):
    assert get_start_time(priority, 100, last_start, failure_count) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("pending_count", "window", "expected"),
    [
        (1, None, URGENT),
        (20, None, BLOCKING),
        (9, 30_000, ROUTINE),
        (10, 30_000, URGENT),
        (15_000, 30_000, BLOCKING),
    ],
)
def test_pending_acknowledgements_raise_the_priority(pending_count, window, expected):
    assert get_ack_priority(pending_count, window) is expected


@pytest.mark.parametrize(
    ("blocked_since", "expected"), [(math.inf, 102), (90, 100.2), (101, 101.2), (101.9, 102)]
)
def test_a_blocking_commit_has_a_shorter_timeout(blocked_since, expected):
    assert get_timeout_time(100, blocked_since) == pytest.approx(expected)


def test_requests_share_a_commit_and_become_durable_only_after_it(tmp_path):
    async def commit_twice_requested_change():
        commits = CommitScheduler(DatabaseWriter(tmp_path / "db", 10**6), ProblemRegistry())
        commits.set_record(RUNNING_KEY, True)
        commits.request_commit(ROUTINE)
        commits.request_commit(ROUTINE)
        assert commits.durable_sequence < commits.required_sequence
        await commits.flush()
        assert commits.durable_sequence == commits.required_sequence == commits.commit_count == 1
        assert read_snapshot(tmp_path / "db").records == {"": {"running": True}}
        await commits.close()

    asyncio.run(commit_twice_requested_change())
