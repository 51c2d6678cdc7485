"""Filter merging and SUBACK handling."""

import random
from itertools import product

import pytest

from edged.engine.topics import matches_filter
from edged.mqtt.filters import merge_overlapping_filters
from tests.support.fault_injection import TcpProxy

MQTT_SUBACK_HEADER = 0x90


def test_subscriptions_cover_every_filter_and_never_overlap():
    rng = random.Random(2)
    topics = ["/".join(t) for size in range(1, 5) for t in product("abc", repeat=size)]
    for _ in range(150):
        filters = [
            "/".join([*rng.choices("ab+", k=rng.randrange(3)), rng.choice("aabb+#")])
            for _ in range(rng.randint(1, 6))
        ]
        subscribed = merge_overlapping_filters(filters)
        for topic in topics:
            expected = any(matches_filter(each, topic) for each in filters)
            assert expected <= sum(matches_filter(each, topic) for each in subscribed) <= 1


class SubAckRewritingProxy(TcpProxy):
    """Sets the first return code of each 3.1.1 SUBACK. Mosquitto's ACL file grants every filter."""

    def __init__(self, port, return_code):
        self._return_code = return_code
        super().__init__(port)

    def transform_data(self, data):
        if data[0] != MQTT_SUBACK_HEADER:
            return data
        return data[:4] + bytes([self._return_code]) + data[5:]


@pytest.mark.parametrize(
    ("return_code", "problem"), [(0x80, "subscription_refused"), (0, "subscription_downgraded")]
)
def test_reports_a_rejected_subscription(broker, start_daemon, house, return_code, problem):
    with SubAckRewritingProxy(broker.port, return_code) as proxy:
        daemon = start_daemon(proxy.url, house, options=["--protocol", "3.1.1"])
        assert list(daemon.get_problems()) == [problem]
        assert "subscription to edged/house/command," in daemon.get_problems()[problem]
