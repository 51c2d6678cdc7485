"""One network connection to the broker. This is the only module that imports paho.

A Connection is never reused, so no queued packet or acknowledgement can reach a later one. Its
owner polls the socket.

paho opens the socket, sends the CONNECT, and parses properties and reason codes. Later packets use
that socket directly (`framing.py` gives the reasons), so that many share one system call.
"""

import math
import socket
import ssl
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from time import monotonic
from typing import Any, NamedTuple, cast

from paho.mqtt.client import Client, convert_connack_rc_to_reason_code
from paho.mqtt.enums import CallbackAPIVersion, ConnackCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edged.mqtt.endpoint import Endpoint, describe_socket_error
from edged.mqtt.framing import (
    DISCONNECT_PACKET,
    MAX_DEVICE_LIST_BYTES,
    PINGREQ_PACKET,
    PUBACK_HEADER,
    ControlPacket,
    MalformedPacketError,
    MessageReceived,
    PacketDecoder,
    encode_publish,
    encode_subscribe,
    encode_unsubscribe,
    skip_properties,
)

SOCKET_TIMEOUT_SECONDS = 2.0
RECEIVE_MAXIMUM = 30_000  # unacknowledged messages that an MQTT 5 broker may send
MAX_SUBSCRIBE_BYTES = 200  # of filters per packet, to pass any broker's packet limit
DEFAULT_SEND_WINDOW = 20
MAX_SEND_WINDOW = 1000
SESSION_NEVER_EXPIRES = 0xFFFFFFFF  # a finite expiry uses the broker's wall clock, which can step
MAX_PACKET_ID = 0xFFFF
MIN_FAILURE_CODE = 0x80
UNSUPPORTED_PROTOCOL_CODE = 1  # of MQTT 3.1.1, also in reply to an MQTT 5 CONNECT
WOULD_BLOCK_ERRORS = BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError
TCP_QUICKACK = getattr(socket, "TCP_QUICKACK", None)


class BrokerFeatures(NamedTuple):
    max_qos: int
    can_retain: bool


ALL_FEATURES = BrokerFeatures(1, True)


class ConnAckReceived(NamedTuple):
    session_present: bool
    send_window: int  # publications that may await a PUBACK
    max_packet_bytes: int | None


class SubAckReceived(NamedTuple):
    refused_filters: list[str]
    downgraded_filters: list[str]
    is_last: bool  # no other SUBSCRIBE awaits a SUBACK


class PubAckReceived(NamedTuple):
    packet_id: int
    failure_reason: str | None


ConnectionEvent = MessageReceived | ConnAckReceived | SubAckReceived | PubAckReceived


class FailureKind(Enum):
    UNREACHABLE = auto()  # DNS, TCP or TLS failed
    REFUSED = auto()  # by the CONNACK, for a reason other than the protocol version
    UNSUPPORTED_PROTOCOL = auto()
    UNSUPPORTED_QOS = auto()
    UNSUPPORTED_RETAIN = auto()
    MALFORMED_PACKET = auto()
    CLOSED = auto()  # or timed out


class ConnectionFailure(NamedTuple):
    kind: FailureKind
    reason: str

    @property
    def may_be_protocol_mismatch(self) -> bool:
        """For a failure before the CONNACK. Some brokers ignore or drop an MQTT 5 CONNECT."""
        kinds = FailureKind.UNSUPPORTED_PROTOCOL, FailureKind.MALFORMED_PACKET, FailureKind.CLOSED
        return self.kind in kinds


FAILURE_KINDS_BY_REASON = {
    "Unsupported protocol version": FailureKind.UNSUPPORTED_PROTOCOL,
    "QoS not supported": FailureKind.UNSUPPORTED_QOS,
    "Retain not supported": FailureKind.UNSUPPORTED_RETAIN,
}


class Connection:
    """Packets are queued until `flush`. After any call, the owner checks `failure`."""

    def __init__(
        self,
        endpoint: Endpoint,
        client_id: str,
        *,
        is_v5: bool,
        is_persistent: bool,
        will: tuple[str, bytes] | None = None,
        features: BrokerFeatures = ALL_FEATURES,
    ) -> None:
        self.is_v5 = is_v5
        self.features = features  # an MQTT 5 CONNACK updates them
        self.socket: Any = None
        self.failure: ConnectionFailure | None = None
        self.before_socket_close: Callable[[], None] | None = None
        self._endpoint = endpoint
        self._is_persistent = is_persistent
        self._events: deque[ConnectionEvent] = deque()
        self._pending_subscribes: dict[int, list[str]] = {}
        self._last_packet_id = 0
        self._outbound = bytearray()
        self._decoder = PacketDecoder(is_v5=is_v5)
        self._last_read_at = self._last_write_at = monotonic()
        self._ping_sent_at = math.inf
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if is_v5 else not is_persistent,
            protocol=MQTTProtocolVersion.MQTTv5 if is_v5 else MQTTProtocolVersion.MQTTv311,
            reconnect_on_failure=False,
        )
        client.connect_timeout = SOCKET_TIMEOUT_SECONDS
        if endpoint.username:
            client.username_pw_set(endpoint.username, endpoint.password)
        if endpoint.tls_context:
            client.tls_set_context(endpoint.tls_context)
        if will:
            client.will_set(*will, qos=features.max_qos, retain=features.can_retain)

    def open(self) -> None:
        """Block on DNS, TCP and TLS, and send the CONNECT. The CONNACK arrives as an event."""
        options: dict[str, Any] = {}
        if self.is_v5:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval = SESSION_NEVER_EXPIRES if self._is_persistent else 0
            properties.ReceiveMaximum = RECEIVE_MAXIMUM
            if self._is_persistent:
                properties.MaximumPacketSize = MAX_DEVICE_LIST_BYTES
            options = {"clean_start": not self._is_persistent, "properties": properties}
        host, port, *_ = self._endpoint.address
        try:
            self._client.connect(host, port, self._endpoint.keepalive_seconds, **options)
        except (OSError, ValueError) as error:
            self.failure = ConnectionFailure(FailureKind.UNREACHABLE, describe_socket_error(error))
            return
        self.socket = self._client.socket()
        if self.socket and self._client.want_write():  # the CONNECT exceeds the socket's buffer
            self.socket.settimeout(SOCKET_TIMEOUT_SECONDS)
            self._client.loop_write()
        if self._client.want_write() or not self._client.socket():
            self.fail("the connection was closed")
        else:
            self.socket.setblocking(False)
            self._enable_tcp_option(socket.TCP_NODELAY)

    def read_events(self) -> Iterator[ConnectionEvent]:
        """Read one block from the socket, and yield each event as soon as it is decoded."""
        while data := self._read_block():
            try:
                for packet in self._decoder.decode(data):
                    if isinstance(packet, MessageReceived):
                        yield packet
                    elif event := self._decode_control_packet(packet):
                        yield event
            except MalformedPacketError:
                reason = "the broker sent a packet that cannot be parsed"
                self.fail(reason, FailureKind.MALFORMED_PACKET)
            # Bytes that TLS has already decrypted do not make the socket readable.
            if self.failure or not (
                isinstance(self.socket, ssl.SSLSocket) and self.socket.pending()
            ):
                return

    def take_events(self) -> Iterator[ConnectionEvent]:
        """At QoS 0, `publish` itself queues a PubAckReceived."""
        while self._events:
            yield self._events.popleft()

    @property
    def has_unsent_data(self) -> bool:
        return bool(self._outbound)

    def flush(self) -> None:
        try:
            while self._outbound and not self.failure:
                del self._outbound[: self.socket.send(self._outbound)]
                self._last_write_at = monotonic()
        except WOULD_BLOCK_ERRORS:
            pass
        except OSError as error:
            self._fail_with_socket_error(error)

    def check_keepalive(self) -> None:
        """Any incoming byte answers a ping, because its PINGRESP can be behind a backlog."""
        now, keepalive = monotonic(), self._endpoint.keepalive_seconds
        is_idle = now - min(self._last_read_at, self._last_write_at) >= keepalive
        if now - self._ping_sent_at >= keepalive:
            self.fail("the keep-alive timed out")
        elif is_idle and self._ping_sent_at == math.inf:
            self._ping_sent_at = now
            self._outbound += PINGREQ_PACKET

    def enable_tcp_quickack(self) -> None:
        """A broker that uses Nagle's algorithm holds its next packet until the TCP ACK."""
        self._enable_tcp_option(TCP_QUICKACK)

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> int:
        """Return the packet id."""
        max_qos, can_retain = self.features
        packet_id = self._allocate_packet_id()
        self._outbound += encode_publish(
            topic, payload, packet_id if max_qos else 0, retain and can_retain, self.is_v5
        )
        if not max_qos:
            self._events.append(PubAckReceived(packet_id, None))
        return packet_id

    def acknowledge(self, packet_id: int) -> None:
        self._outbound += PUBACK_HEADER + packet_id.to_bytes(2)

    def subscribe(self, filters: Iterable[str], qos: int = 1) -> None:
        for group in _split_into_packets(filters):
            packet_id = self._allocate_packet_id()
            self._outbound += encode_subscribe(group, qos, packet_id, self.is_v5)
            self._pending_subscribes[packet_id] = group

    def unsubscribe(self, filters: Iterable[str]) -> None:
        for group in _split_into_packets(filters):
            self._outbound += encode_unsubscribe(group, self._allocate_packet_id(), self.is_v5)

    def fail(self, reason: str, kind: FailureKind = FailureKind.CLOSED) -> None:
        """Mark the connection as unusable. The first reason is kept."""
        self.failure = self.failure or ConnectionFailure(kind, reason)

    def close(self, *, send_disconnect: bool = False) -> None:
        """Without a DISCONNECT packet, the broker publishes the will."""
        if send_disconnect and not self.failure:
            self.socket.settimeout(SOCKET_TIMEOUT_SECONDS)
            self._outbound += DISCONNECT_PACKET
            self.flush()
        self.fail("the connection was closed")
        callback, self.before_socket_close = self.before_socket_close, None
        if callback:
            callback()
        if self.socket:
            self.socket.close()

    def _read_block(self) -> bytes:
        if self.failure:
            return b""
        try:
            data: bytes = self.socket.recv(self._decoder.read_size)
        except WOULD_BLOCK_ERRORS:
            return b""
        except OSError as error:
            self._fail_with_socket_error(error)
            return b""
        if not data:
            self.fail("the connection was closed")
        self._last_read_at, self._ping_sent_at = monotonic(), math.inf
        return data

    def _allocate_packet_id(self) -> int:
        self._last_packet_id = self._last_packet_id % MAX_PACKET_ID + 1
        return self._last_packet_id

    def _fail_with_socket_error(self, error: OSError) -> None:
        """A TLS error names the alert, such as a missing client certificate."""
        self.fail(str(error) if isinstance(error, ssl.SSLError) else "the connection was closed")

    def _enable_tcp_option(self, option: int | None) -> None:
        if option and not self.failure:
            with suppress(OSError):  # a broken socket fails its next read or write
                self.socket.setsockopt(socket.IPPROTO_TCP, option, 1)

    def _decode_control_packet(self, packet: ControlPacket) -> ConnectionEvent | None:
        packet_type, body = packet
        if packet_type == PacketTypes.DISCONNECT:
            code = _decode_reason_code(packet_type, body[0] if body else 0)
            self.fail(f"the broker ended the connection ({code})")
        elif packet_type in (PacketTypes.PINGRESP, PacketTypes.UNSUBACK):
            pass
        elif len(body) < 2:
            raise MalformedPacketError
        elif packet_type == PacketTypes.PUBACK:
            is_failure = len(body) > 2 and body[2] >= MIN_FAILURE_CODE
            reason = _decode_reason_code(packet_type, body[2]) if is_failure else None
            return PubAckReceived(int.from_bytes(body[:2]), reason)
        elif packet_type == PacketTypes.SUBACK:
            return self._decode_suback(body)
        elif packet_type == PacketTypes.CONNACK:
            return self._decode_connack(body)
        else:
            raise MalformedPacketError
        return None

    def _decode_suback(self, body: bytearray) -> SubAckReceived:
        filters = self._pending_subscribes.pop(int.from_bytes(body[:2]), [])
        codes = body[skip_properties(body, 2) if self.is_v5 else 2 :]
        results = list(zip(filters, codes, strict=False))
        refused = [topic_filter for topic_filter, code in results if code >= MIN_FAILURE_CODE]
        downgraded = [topic_filter for topic_filter, code in results if code == 0]
        return SubAckReceived(refused, downgraded, not self._pending_subscribes)

    def _decode_connack(self, body: bytearray) -> ConnAckReceived | None:
        if code := body[1]:
            if self.is_v5 and code != UNSUPPORTED_PROTOCOL_CODE:
                reason = _decode_reason_code(PacketTypes.CONNACK, code)
            else:
                reason = str(convert_connack_rc_to_reason_code(cast(ConnackCode, code)))
            is_login_error = reason in ("Not authorized", "Bad user name or password")
            hint = "; check the user name and password" if is_login_error else ""
            kind = FAILURE_KINDS_BY_REASON.get(reason, FailureKind.REFUSED)
            self.fail(f"it refused the connection ({reason}){hint}", kind)
            return None
        properties = Properties(PacketTypes.CONNACK)  # type: ignore[no-untyped-call]
        if self.is_v5:
            try:
                properties.unpack(body[2:])  # type: ignore[no-untyped-call]
            except Exception:  # paho raises several unrelated classes
                raise MalformedPacketError from None
            max_qos = min(1, getattr(properties, "MaximumQoS", 1))
            self.features = BrokerFeatures(max_qos, getattr(properties, "RetainAvailable", 1) > 0)
        window = getattr(properties, "ReceiveMaximum", DEFAULT_SEND_WINDOW)
        max_bytes = getattr(properties, "MaximumPacketSize", None)
        return ConnAckReceived(bool(body[0] & 1), min(window, MAX_SEND_WINDOW), max_bytes)


def _decode_reason_code(packet_type: int, code: int) -> str:
    try:
        return str(ReasonCode(packet_type, identifier=code))
    except (KeyError, ValueError):  # Mosquitto sends codes that the packet type does not allow
        return f"reason code {code:#x}"


def _split_into_packets(filters: Iterable[str]) -> Iterator[list[str]]:
    group: list[str] = []
    byte_count = 0
    for topic_filter in filters:
        if group and byte_count + len(topic_filter) > MAX_SUBSCRIBE_BYTES:
            yield group
            group, byte_count = [], 0
        group.append(topic_filter)
        byte_count += len(topic_filter) + 3
    if group:
        yield group
