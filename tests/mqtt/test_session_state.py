"""The session's transition table, reconnection policy and redelivery tracking, without a broker."""

import pytest

from edged.mqtt.ack_tracker import AckTracker
from edged.mqtt.connection import ALL_FEATURES, ConnectionFailure, FailureKind
from edged.mqtt.framing import MessageReceived
from edged.mqtt.reconnect_policy import MAX_RETRY_SECONDS, ReconnectPolicy
from edged.mqtt.session_state import TRANSITIONS, SessionEvent, SessionState, get_next_state


def test_a_connection_a_reload_and_a_disconnection_follow_the_table():
    state = SessionState.DISCONNECTED
    for event, expected, is_connected in (
        ("CONNECT", "CONNECTING", False),
        ("SOCKET_OPENED", "AWAITING_CONNACK", False),
        ("CONNACK_RECEIVED", "SYNCHRONIZING", True),
        ("SUBSCRIBE", "SYNCHRONIZING", True),
        ("SYNCHRONIZED", "READY", True),
        ("SUBSCRIBE", "RESUBSCRIBING", True),
        ("SYNCHRONIZED", "READY", True),
        ("CONNECTION_LOST", "DISCONNECTED", False),
    ):
        state = get_next_state(state, SessionEvent[event])
        assert (state.name, state.is_connected) == (expected, is_connected)


@pytest.mark.parametrize("state", [each for each in SessionState if each.name != "CLOSED"])
def test_every_open_state_can_close_and_can_lose_its_connection(state):
    assert get_next_state(state, SessionEvent.CLOSE) is SessionState.CLOSED
    if state is not SessionState.DISCONNECTED:
        assert get_next_state(state, SessionEvent.CONNECTION_LOST) is SessionState.DISCONNECTED


def test_only_synchronization_leads_to_ready_and_an_illegal_event_raises():
    transitions = [item for row in TRANSITIONS.values() for item in row.items()]
    assert {event for event, state in transitions if state is SessionState.READY} == {
        SessionEvent.SYNCHRONIZED
    }
    with pytest.raises(RuntimeError, match="CONNECT is illegal in state CLOSED"):
        get_next_state(SessionState.CLOSED, SessionEvent.CONNECT)


@pytest.mark.parametrize(
    ("protocol", "kind", "expected_v5"),
    [
        ("auto", FailureKind.UNSUPPORTED_PROTOCOL, False),
        ("auto", FailureKind.CLOSED, False),
        ("auto", FailureKind.REFUSED, True),
        ("auto", FailureKind.UNREACHABLE, True),
        ("5", FailureKind.UNSUPPORTED_PROTOCOL, True),
    ],
)
def test_only_a_possible_version_mismatch_falls_back_unreported(protocol, kind, expected_v5):
    policy = ReconnectPolicy(protocol)
    is_reported = policy.record_connect_failure(ConnectionFailure(kind, ""))
    assert policy.use_v5 is is_reported is expected_v5


def test_a_restarting_v5_broker_causes_no_fallback_and_backoff_is_bounded():
    policy = ReconnectPolicy("auto")
    policy.record_connack(ALL_FEATURES)
    policy.record_connect_failure(ConnectionFailure(FailureKind.CLOSED, ""))
    assert policy.use_v5
    assert max(policy.take_retry_delay() for _ in range(20)) == MAX_RETRY_SECONDS


def build_redelivery(packet_id):
    return MessageReceived("topic", b"%d" % packet_id, False, packet_id, True)


def test_acknowledgements_wait_for_their_commit_and_are_discarded_at_a_disconnection():
    tracker = AckTracker(None)
    for packet_id, commit_sequence in ((1, 1), (2, 1), (3, 2)):
        tracker.record_processed(build_redelivery(packet_id), commit_sequence)
    assert (tracker.take_durable(0), tracker.take_durable(1)) == ([], [1, 2])
    tracker.handle_disconnect()
    assert tracker.take_durable(2) == []


@pytest.mark.parametrize(("packet_ids", "expected_new"), [([1, 2], []), ([3, 4], [3, 4])])
def test_redeliveries_are_duplicates_only_up_to_the_checkpoint(packet_ids, expected_new):
    before_crash = AckTracker(None)
    before_crash.record_processed(build_redelivery(2), 1)
    tracker = AckTracker(before_crash.take_checkpoint())
    tracker.handle_connack(session_present=True)
    for packet_id in packet_ids:
        assert tracker.buffer_redelivery(build_redelivery(packet_id), 0)
    assert [message.packet_id for message in tracker.stop_deduplicating()] == expected_new
    assert tracker.duplicate_count == 2 - len(expected_new)
