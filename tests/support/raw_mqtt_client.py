"""A minimal MQTT 5 client for generating load. paho's CPU cost would limit the message rate."""

import select
import socket
import struct
from itertools import cycle
from time import perf_counter
from typing import NamedTuple

CONNECT, PUBLISH_QOS_1, PUBACK, SUBSCRIBE = 0x10, 0x32, 0x40, 0x82
# A clean start, no keep-alive, no client id, and the largest Receive Maximum, so that the broker
# never drops an alert because of this client.
CONNECT_BODY = b"\x00\x04MQTT\x05\x02\x00\x00" + b"\x03\x21\xff\xff" + b"\x00\x00"
NO_PROPERTIES = b"\x00"


class ReceivedMessage(NamedTuple):
    received_at: float
    topic: str
    payload: bytes


class RawMqttClient:
    """A publisher and a subscriber at QoS 1, on a socket each as sensors and a siren would be."""

    def __init__(self, port: int, topic_filter: str) -> None:
        self._publisher, self._subscriber = _connect(port), _connect(port)
        self._packet_ids = cycle(range(1, 1 << 16))
        self._buffer = b""
        request = b"\x00\x01" + NO_PROPERTIES + _encode_string(topic_filter) + b"\x01"
        self._subscriber.sendall(_encode_packet(SUBSCRIBE, request))
        self._subscriber.recv(1024)

    def encode(self, topic: str, payload: bytes) -> bytes:
        packet_id = next(self._packet_ids).to_bytes(2)
        return _encode_packet(
            PUBLISH_QOS_1, _encode_string(topic) + packet_id + NO_PROPERTIES + payload
        )

    def send(self, packets: bytes) -> float:
        """Send `packets` and return the perf_counter value from just before."""
        timestamp = perf_counter()
        self._publisher.sendall(packets)
        return timestamp

    def receive(self, timeout: float) -> list[ReceivedMessage]:
        """Return the next messages to arrive, or an empty list after `timeout` seconds."""
        deadline = perf_counter() + timeout
        while True:
            remaining_seconds = max(0.0, deadline - perf_counter())
            ready, _, _ = select.select(
                [self._subscriber, self._publisher], [], [], remaining_seconds
            )
            received = self._read_messages() if self._subscriber in ready else []
            if self._publisher in ready:
                _receive_bytes(self._publisher)  # acknowledgements
            if received or not remaining_seconds:
                return received

    def receive_for(self, seconds: float) -> list[ReceivedMessage]:
        deadline, received = perf_counter() + seconds, []
        while (remaining_seconds := deadline - perf_counter()) > 0:
            received += self.receive(remaining_seconds)
        return received

    def _read_messages(self) -> list[ReceivedMessage]:
        data = self._buffer + _receive_bytes(self._subscriber)
        timestamp = perf_counter()
        received, acknowledgements, position = [], [], 0
        while span := _find_body_span(data, position):
            start, end = span
            if data[position] >> 4 == PUBLISH_QOS_1 >> 4:
                if data[position] & 0b110 != PUBLISH_QOS_1 & 0b110:
                    raise RuntimeError("received a PUBLISH whose QoS is not 1")
                topic_end = start + 2 + struct.unpack_from("!H", data, start)[0]
                _, payload_start = _find_body_span(data, topic_end + 1)  # skips the properties
                topic = data[start + 2 : topic_end].decode()
                received.append(ReceivedMessage(timestamp, topic, data[payload_start:end]))
                acknowledgements.append(_encode_packet(PUBACK, data[topic_end : topic_end + 2]))
            position = end
        self._buffer = data[position:]
        self._subscriber.sendall(b"".join(acknowledgements))
        return received

    def close(self) -> None:
        self._publisher.close()
        self._subscriber.close()


def _connect(port: int) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.sendall(_encode_packet(CONNECT, CONNECT_BODY))
    connection.recv(1024)
    return connection


def _receive_bytes(connection: socket.socket) -> bytes:
    if not (data := connection.recv(1 << 17)):
        raise ConnectionError("the broker closed the connection")
    return data


def _encode_string(text: str) -> bytes:
    encoded = text.encode()
    return len(encoded).to_bytes(2) + encoded


def _encode_packet(first_byte: int, body: bytes) -> bytes:
    header, length = [first_byte], len(body)
    while length > 0x7F:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*header, length]) + body


def _find_body_span(data: bytes, position: int) -> tuple[int, int] | None:
    """Return the span given by the variable byte integer after `position`; None if incomplete."""
    length = shift = 0
    for index in range(position + 1, len(data)):
        length |= (data[index] & 0x7F) << shift
        shift += 7
        if data[index] < 0x80:
            return (index + 1, end) if (end := index + 1 + length) <= len(data) else None
    return None
