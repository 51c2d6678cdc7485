"""The delivery queue on a real store, with a transport and a clock that the test controls."""

import asyncio
import random
from contextlib import asynccontextmanager
from itertools import count, pairwise

import pytest

from edged.notify import delivery_queue
from edged.notify.delivery_queue import DeliveryQueue
from edged.notify.notification import Notification, render_text
from edged.notify.quota import AdvisoryQuota
from edged.problems import ProblemRegistry
from edged.storage.commit_scheduler import CommitScheduler
from edged.storage.database import DatabaseWriter

DAY = 86400.0
IDENTIFIERS = count()


class QueueHarness:
    def __init__(self, path, now):
        self.now = now
        self.active, self.delivered, self.attempt_times = [], [], []
        self.commits = CommitScheduler(DatabaseWriter(path, 10**7), ProblemRegistry())
        stored = self.commits.load_snapshot().notifications
        quota = AdvisoryQuota(self.commits, lambda key: key.name.startswith("public"))
        self.queue = DeliveryQueue(
            self.commits, quota, lambda: self.now, lambda _: self, lambda *_: None, stored
        )
        for recipient in self.queue.recipients:
            self.queue.retry_now(recipient)

    def send(self, notification, on_result):
        self.attempt_times.append(self.now)
        self.active.append((notification, on_result))

    def add(self, kind="alert", subject="alert/fire", recipient="owner", urgency=None):
        urgency = urgency or {"alert": "critical", "advisory": "low"}.get(kind, "normal")
        identifier = str(next(IDENTIFIERS))
        fields = (identifier, "home", recipient, kind, urgency, subject, kind, "text", self.now)
        self.queue.add(Notification(*fields))
        return identifier

    def start(self, seconds=0.0):
        self.now += seconds
        self.queue._start_deliveries()

    def finish(self, failure=None, index=0):
        notification, on_result = self.active.pop(index)
        self.delivered += [] if failure else [notification]
        on_result(failure)

    def drain(self, seconds=0.0, failure=None):
        self.start(seconds)
        while self.active:
            self.finish(failure)
            self.start()


@pytest.fixture
def open_queue(tmp_path):
    @asynccontextmanager
    async def open_harness(now=1e6):
        harness = QueueHarness(tmp_path / "edged.db", now)
        yield harness
        harness.queue._get_transport = lambda _: None
        await harness.commits.close()

    return open_harness


def test_a_night_of_reminders_ends_in_one_message_that_says_it_is_late(open_queue):
    async def run():
        async with open_queue() as harness:
            harness.add()
            for _ in range(200):
                harness.drain(1.0, "offline")
            delays = [b - a for a, b in pairwise(harness.attempt_times)]
            assert delays[:8] == [1, 2, 4, 8, 16, 32, 60, 60]
            for _ in range(40):
                last_id = harness.add("reminder")
                harness.drain(900.0, "offline")
        async with open_queue(harness.now) as harness:
            harness.drain()
            (delivered,) = harness.delivered
            assert delivered.id == last_id
            assert "delayed by 15 minutes" in render_text(delivered, harness.now)[1]

    asyncio.run(run())


@pytest.mark.parametrize("failure", [None, "offline"])
def test_an_all_clear_repeats_the_alert_only_if_that_was_not_delivered(open_queue, failure):
    async def run():
        async with open_queue() as harness:
            harness.add()
            harness.start()
            harness.add("closed")
            harness.start()
            assert len(harness.active) == 1
            harness.finish(failure)
            harness.drain()
            closed = harness.delivered[-1]
            expected = ("alert. text", "critical") if failure else (None, "normal")
            assert (closed.missed_text, closed.urgency) == expected

    asyncio.run(run())


def test_advisories_wait_for_alerts_and_keep_to_a_daily_limit_across_a_restart(open_queue):
    async def run():
        async with open_queue() as harness:
            for index in range(30):
                harness.add("advisory", f"advisory/{index}")
            harness.add()
            harness.drain()
            assert [n.kind for n in harness.delivered] == ["alert"] + ["advisory"] * 20
        async with open_queue(harness.now + 60) as harness:
            harness.add("advisory", "advisory/valve", urgency="high")
            harness.add()
            harness.drain()
            assert [n.urgency for n in harness.delivered] == ["critical", "high"]
            harness.drain(DAY)
            assert len(harness.delivered) == 12

    asyncio.run(run())


def test_recipients_on_the_public_ntfy_server_share_one_limit(open_queue):
    async def run():
        async with open_queue() as harness:
            for index in range(200):
                harness.add("advisory", "advisory/broker", f"public{index}")
            harness.drain()
            assert len(harness.delivered) == 15
            for _ in range(100):
                harness.drain(300.0)
            assert len(harness.delivered) == 80

    asyncio.run(run())


def test_retries_to_hung_services_leave_room_for_a_new_alert(open_queue):
    async def run():
        async with open_queue() as harness:
            for index in range(200):
                harness.add(recipient=f"hung{index}")
            harness.start()
            assert len(harness.active) == delivery_queue.MAX_ACTIVE_COUNT
            harness.drain(failure="timeout")
            harness.start(60.0)
            harness.add()
            harness.start()
            assert harness.active[-1][0].recipient == "owner"

    asyncio.run(run())


@pytest.mark.parametrize("seed", range(10))
def test_the_last_notification_of_each_subject_is_always_delivered_last(open_queue, seed):
    async def run():
        rng, expected, delivered, now = random.Random(seed), {}, {}, 1e6
        for is_last in (False, False, True):
            async with open_queue(now) as harness:
                for _ in range(80):
                    kind = rng.choice(["alert", "closed", "advisory"])
                    key = f"{kind == 'advisory'}/{rng.randrange(3)}", rng.choice("ab")
                    expected[key] = harness.add(kind, *key)
                    harness.start(rng.choice([0.0, 5.0]))
                    while harness.active and rng.random() < 0.6:
                        index = rng.randrange(len(harness.active))
                        harness.finish(rng.choice([None, "offline"]), index)
                for _ in range(5 * is_last):
                    harness.drain(DAY)
            delivered |= {(n.subject, n.recipient): n.id for n in harness.delivered}
            now = harness.now
        assert (delivered, harness.queue.recipients) == (expected, [])

    asyncio.run(run())
