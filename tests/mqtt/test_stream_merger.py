"""Two copies of one stream, interleaved at random, with losses and restarts."""

import math
import random
from collections import deque

import pytest

from edged.mqtt.framing import MessageReceived
from edged.mqtt.redelivery_filter import RedeliveryFilter
from edged.mqtt.stream_merger import StreamMerger


def merge_streams(rng, sent, loss_probability):
    applied, completed = [], []
    main = deque(message for message in sent if rng.random() >= loss_probability)
    safety, merger = deque(sent), StreamMerger(None, applied.append, completed.append)
    while main or safety:
        step = rng.random()
        if step < 0.45 and main:
            merger.receive_main_copy(main.popleft(), 0)
        elif step < 0.9 and safety:
            message = safety.popleft()
            is_panel = message.topic == "panel"
            (merger.receive_panel_copy if is_panel else merger.receive_sensor_copy)(message, 0, 0)
        elif step > 0.97:  # after a restart, the broker redelivers what was not completed
            safety.extendleft(copy.message for copy in reversed(merger.held))
            merger = StreamMerger(merger.to_record(), applied.append, completed.append)
        elif step > 0.9:
            merger.release_due(rng.choice([merger.held, merger.panel_copies]), math.inf, 0)
    for queue in (merger.held, merger.panel_copies):
        merger.release_due(queue, math.inf, 0)
    assert completed == [message for message in sent if message.topic != "panel"]
    return applied


def get_payloads(messages, topic):
    return [message.payload for message in messages if message.topic == topic]


@pytest.mark.parametrize("loss_probability", [0, 0.3, 1])
def test_no_message_is_lost_and_none_is_repeated_unless_one_was_dropped(loss_probability):
    topics = ["smoke", "water", "panel"]
    for seed in range(300):
        rng = random.Random(seed)
        sent = [
            MessageReceived(rng.choice(topics), rng.choice([b"ON", b"OFF"]), False, number, False)
            for number in range(30)
        ]
        applied = merge_streams(rng, sent, loss_probability)
        for topic in topics:
            expected, actual = get_payloads(sent, topic), get_payloads(applied, topic)
            remaining = iter(actual)
            assert all(payload in remaining for payload in expected)
            assert actual[-1:] == expected[-1:]
            assert actual == expected or loss_probability == 0.3


@pytest.mark.parametrize(
    ("packet_id", "is_flagged", "payload", "is_expected_duplicate"),
    [
        (1, True, b"ON", True),
        (1, False, b"ON", False),
        (5000, False, b"ON", True),
        (5000, True, b"OFF", False),
    ],
)
def test_a_redelivery_is_recognized_after_a_crash(
    packet_id, is_flagged, payload, is_expected_duplicate
):
    before_crash = RedeliveryFilter(None)
    before_crash.record_processed(MessageReceived("motion", b"ON", False, packet_id, False))
    redeliveries = RedeliveryFilter(before_crash.to_record())
    redeliveries.handle_connack(True, 0)
    message = MessageReceived("motion", payload, False, packet_id, is_flagged)
    assert redeliveries.is_duplicate(message) is is_expected_duplicate


def test_a_clear_that_is_redelivered_late_does_not_cancel_a_newer_alarm():
    redeliveries = RedeliveryFilter(None)
    redeliveries.handle_connack(True, 0)
    assert redeliveries.find_newer(MessageReceived("smoke", b"ON", False, 2, False), 1) is None
    assert redeliveries.find_newer(MessageReceived("smoke", b"OFF", False, 1, True), 30)[1] == b"ON"
