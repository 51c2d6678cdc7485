"""The packets of an established connection: splits and decodes the stream, and encodes.

paho makes three system calls for each packet, holds a packet of any size in memory, and rejects
some valid MQTT 5 properties, which the broker then redelivers indefinitely. This decoder reads in
blocks, discards an oversize payload as it arrives, and skips the properties, which edged ignores.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

PUBLISH_TYPE = 3
SUBSCRIBE_HEADER, UNSUBSCRIBE_HEADER = 0x82, 0xA2
PUBACK_HEADER, PINGREQ_PACKET, DISCONNECT_PACKET = b"\x40\x02", b"\xc0\x00", b"\xe0\x00"
NO_PROPERTIES = b"\x00"
READ_BYTES = 4096  # small, so that timers and other sockets are served during a flood
LARGE_READ_BYTES = 1 << 18  # within one packet
MAX_PACKET_BYTES = 1 << 20
MAX_DEVICE_LIST_BYTES = 16 << 20
DEVICE_LIST_SUFFIX = "/bridge/devices"


class MessageReceived(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    packet_id: int  # 0 at QoS 0
    is_redelivery: bool
    is_oversize: bool = False  # the payload was discarded


class ControlPacket(NamedTuple):
    packet_type: int
    body: bytearray


class MalformedPacketError(Exception):
    pass


def _encode_string(text: str) -> bytes:
    encoded = text.encode()
    return len(encoded).to_bytes(2) + encoded


def _encode_packet(first_byte: int, body: bytes) -> bytes:
    header, length = [first_byte], len(body)
    while length > 0x7F:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*header, length]) + body


def encode_publish(topic: str, payload: bytes, packet_id: int, retain: bool, is_v5: bool) -> bytes:
    """The QoS is 1, or 0 if `packet_id` is 0."""
    first_byte = PUBLISH_TYPE << 4 | bool(packet_id) << 1 | retain
    header = _encode_string(topic) + (packet_id.to_bytes(2) if packet_id else b"")
    return _encode_packet(first_byte, header + NO_PROPERTIES * is_v5 + payload)


def encode_subscribe(filters: Iterable[str], qos: int, packet_id: int, is_v5: bool) -> bytes:
    payload = b"".join(_encode_string(topic_filter) + qos.to_bytes() for topic_filter in filters)
    return _encode_packet(SUBSCRIBE_HEADER, packet_id.to_bytes(2) + NO_PROPERTIES * is_v5 + payload)


def encode_unsubscribe(filters: Iterable[str], packet_id: int, is_v5: bool) -> bytes:
    body = packet_id.to_bytes(2) + NO_PROPERTIES * is_v5 + b"".join(map(_encode_string, filters))
    return _encode_packet(UNSUBSCRIBE_HEADER, body)


def skip_properties(data: bytearray, position: int) -> int:
    """Return the position after the MQTT 5 properties that begin at `position`."""
    if not (header := _decode_length(data, position)):
        raise MalformedPacketError
    return header[0] + header[1]


def _decode_length(data: bytearray, position: int) -> tuple[int, int] | None:
    """Return a variable byte integer and the position after it, or None if it is incomplete."""
    if position >= len(data):
        return None
    if (length := data[position]) < 0x80:
        return length, position + 1
    length = 0
    for index, byte in enumerate(data[position : position + 4]):
        length |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return length, position + index + 1
    if len(data) >= position + 4:
        raise MalformedPacketError
    return None


class PacketDecoder:
    def __init__(self, *, is_v5: bool) -> None:
        self._is_v5 = is_v5
        self._buffer = bytearray()
        self._missing_bytes = 0  # of the incomplete packet
        self._is_discarding = False

    @property
    def read_size(self) -> int:
        return min(max(self._missing_bytes, READ_BYTES), LARGE_READ_BYTES)

    def decode(self, received: bytes) -> Iterator[MessageReceived | ControlPacket]:
        """Yield each complete packet."""
        if self._is_discarding:
            skipped_bytes = min(self._missing_bytes, len(received))
            self._missing_bytes -= skipped_bytes
            self._is_discarding, received = self._missing_bytes > 0, received[skipped_bytes:]
            if self._is_discarding:
                return
        data, position, self._missing_bytes = self._buffer, 0, 0
        data += received
        while header := _decode_length(data, position + 1):
            length, start = header
            end = start + length
            if length > MAX_PACKET_BYTES and (message := self._reject(position, start, length)):
                self._missing_bytes = max(0, end - len(data))
                self._is_discarding = self._missing_bytes > 0
                yield message
            elif end > len(data):
                self._missing_bytes = end - len(data)
                break
            elif data[position] >> 4 == PUBLISH_TYPE:
                yield self._decode_publish(data[position], start, end)
            else:
                yield ControlPacket(data[position] >> 4, data[start:end])
            position = end
        del data[:position]

    def _reject(self, position: int, start: int, length: int) -> MessageReceived | None:
        """Return an oversize message, or None if it is allowed or its topic has not arrived."""
        data = self._buffer
        if data[position] >> 4 != PUBLISH_TYPE:
            raise MalformedPacketError
        if len(data) < start + 4 + int.from_bytes(data[start : start + 2]):
            return None
        topic, packet_id, _ = self._decode_header(data[position], start)
        if topic.endswith(DEVICE_LIST_SUFFIX) and length <= MAX_DEVICE_LIST_BYTES:
            return None
        flags = data[position]
        return MessageReceived(topic, b"", bool(flags & 1), packet_id, bool(flags & 8), True)

    def _decode_header(self, flags: int, start: int) -> tuple[str, int, int]:
        """Return the topic, the packet id and the position after them."""
        data = self._buffer
        position = start + 2 + int.from_bytes(data[start : start + 2])
        try:
            topic = data[start + 2 : position].decode()
        except UnicodeDecodeError:
            topic = ""  # matches no filter, but the message must still be acknowledged
        if flags & 6:
            return topic, int.from_bytes(data[position : position + 2]), position + 2
        return topic, 0, position

    def _decode_publish(self, flags: int, start: int, end: int) -> MessageReceived:
        data = self._buffer
        topic, packet_id, position = self._decode_header(flags, start)
        if self._is_v5:
            position = skip_properties(data, position)
        if position > end:
            raise MalformedPacketError
        payload = bytes(memoryview(data)[position:end])
        return MessageReceived(topic, payload, bool(flags & 1), packet_id, bool(flags & 8))
