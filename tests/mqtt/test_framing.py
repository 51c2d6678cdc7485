"""The packet encoder and decoder, against the bytes that paho sends."""

import random
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5, MQTTv311
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edged.mqtt.framing import (
    MAX_PACKET_BYTES,
    MalformedPacketError,
    PacketDecoder,
    encode_publish,
    encode_subscribe,
    encode_unsubscribe,
)


def capture_paho_stream(is_v5, send_packets):
    """Return the bytes that paho writes for `send_packets(client)`, without the CONNECT."""
    client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5 if is_v5 else MQTTv311)
    client.max_inflight_messages_set(0)
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as executor:
        client.connect(*server.getsockname())
        with client.socket() as sender, server.accept()[0] as peer, peer.makefile("rb") as reader:
            sender.setblocking(True)
            received = executor.submit(reader.read)
            try:
                send_packets(client)
            finally:
                sender.shutdown(socket.SHUT_WR)
            stream = received.result()
    return bytearray(stream[2 + stream[1] :])


@pytest.mark.parametrize("is_v5", [True, False])
def test_packets_encode_as_in_paho(is_v5):
    expected, filters = [], ["küche/+", "x" * 200]

    def send_packets(client):
        for size in (0, 110, 111, 112, 113, 114, 115, 20_000):
            for qos, retain in ((0, False), (1, False), (0, True), (1, True)):
                packet_id = client.publish("küche/smoke", b"x" * size, qos, retain).mid * qos
                expected.append(
                    encode_publish("küche/smoke", b"x" * size, packet_id, retain, is_v5)
                )
        for qos in (0, 1):
            _, packet_id = client.subscribe([(topic_filter, qos) for topic_filter in filters])
            expected.append(encode_subscribe(filters, qos, packet_id, is_v5))
        expected.append(encode_unsubscribe(filters, client.unsubscribe(filters)[1], is_v5))

    assert capture_paho_stream(is_v5, send_packets) == b"".join(expected)


@pytest.mark.parametrize("is_v5", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_packets_decode_the_same_however_the_stream_is_split(is_v5, seed):
    rng, expected, properties = random.Random(seed), [], Properties(PacketTypes.PUBLISH)
    properties.UserProperty = "note", "x" * 200

    def send_packets(client):
        client.manual_ack_set(True)
        for size in rng.sample([0, 1, 120, 130, 20_000, MAX_PACKET_BYTES + 1] * 4, 24):
            topic = rng.choice(["küche/smoke", "zigbee2mqtt/bridge/devices"])
            payload, qos, retain = rng.randbytes(size), rng.randint(0, 1), rng.random() < 0.5
            sent = client.publish(topic, payload, qos, retain, properties if is_v5 else None)
            is_oversize = size > MAX_PACKET_BYTES and topic == "küche/smoke"
            payload = b"" if is_oversize else payload
            expected.append((topic, payload, retain, sent.mid * qos, False, is_oversize))
            client.ack(7, 1)
            expected.append((PacketTypes.PUBACK, b"\x00\x07"))

    stream = capture_paho_stream(is_v5, send_packets)
    decoder, decoded = PacketDecoder(is_v5=is_v5), []
    while stream:
        size = rng.choice([1, 2, 7, decoder.read_size])
        decoded += decoder.decode(bytes(stream[:size]))
        del stream[:size]
    assert decoded == expected


@pytest.mark.parametrize(
    "data", [b"\x30\xff\xff\xff\xff", b"\x30\x02\x00\x09", b"\x40\xff\xff\x7f"]
)
def test_an_invalid_length_is_an_error(data):
    with pytest.raises(MalformedPacketError):
        list(PacketDecoder(is_v5=False).decode(data))
