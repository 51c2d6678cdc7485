"""A short, blocking subscription with a clean session, for commands that inspect a broker."""

import os
import select
import time
from collections.abc import Iterable, Iterator

from edged.errors import InputError
from edged.mqtt.connection import (
    ConnAckReceived,
    Connection,
    ConnectionEvent,
    SubAckReceived,
)
from edged.mqtt.endpoint import Endpoint
from edged.mqtt.filters import merge_overlapping_filters
from edged.mqtt.framing import MessageReceived

CONNACK_TIMEOUT_SECONDS = 3.0


def receive_messages(
    endpoint: Endpoint, filters: Iterable[str], seconds: float, idle_timeout: float | None = None
) -> Iterator[tuple[str, bytes, bool]]:
    """Yield (topic, payload, retained) for `seconds`, or until none arrives for `idle_timeout`."""
    connection = _connect(endpoint)
    try:
        # QoS 0, because a broker drops whatever overflows its queue of QoS 1 messages.
        subscribed = merge_overlapping_filters(filters)
        connection.subscribe(subscribed, qos=0)
        deadline = time.monotonic() + seconds
        while events := _poll_events(
            connection, min(deadline - time.monotonic(), idle_timeout or seconds)
        ):
            for event in events:
                if isinstance(event, MessageReceived):
                    if event.packet_id:
                        connection.acknowledge(event.packet_id)
                    if not event.is_oversize:
                        yield event.topic, event.payload, event.retained
                elif isinstance(event, SubAckReceived):
                    subscribed -= set(event.refused_filters)
            if not subscribed:
                raise InputError(f"{endpoint.address} refused every subscription; check its ACL")
        if connection.failure:
            raise InputError(f"lost {endpoint.address}: {connection.failure.reason}")
    finally:
        connection.close(send_disconnect=True)


def _connect(endpoint: Endpoint) -> Connection:
    for is_v5 in {"auto": (True, False), "5": (True,), "3.1.1": (False,)}[endpoint.protocol]:
        client_id = f"edged-{os.urandom(6).hex()}"
        connection = Connection(endpoint, client_id, is_v5=is_v5, is_persistent=False)
        connection.open()
        events = _poll_events(connection, CONNACK_TIMEOUT_SECONDS)
        if events and isinstance(events[0], ConnAckReceived):
            return connection
        connection.fail("it did not answer the CONNECT packet")
        connection.close()
        assert connection.failure
        if not connection.failure.may_be_protocol_mismatch:
            break
    assert connection.failure
    raise InputError(f"cannot connect to {endpoint.address}: {connection.failure.reason}")


def _poll_events(connection: Connection, timeout: float) -> list[ConnectionEvent]:
    """Return the next events, or none after `timeout` seconds or a connection failure."""
    deadline = time.monotonic() + timeout
    while (remaining := deadline - time.monotonic()) > 0 and not connection.failure:
        sockets = [connection.socket]
        select.select(sockets, sockets if connection.has_unsent_data else [], [], min(remaining, 1))
        connection.flush()
        if events := list(connection.read_events()):
            return events
        connection.check_keepalive()
    return []
