from itertools import count

import pytest

from tests.support.broker import Broker, Daemon
from tests.support.fault_injection import FaultInjector
from tests.support.notification_servers import NtfyServer, WebhookServer

HOUSE = """
context:
  mode: {topic: house/mode}
causes:
  fire: {prior: 0.001}
  burglar: {prior: 0.000001, when: [{if: {mode: away}, prior: 0.01}]}
sensors:
  smoke: {topic: house/smoke, kind: smoke, detects: {fire: 0.9}, false_alarm: {prior: 0.001}}
  attic: {topic: house/attic, kind: smoke, detects: {fire: 0.5}, false_alarm: {prior: 0.001}}
  motion: {topic: house/motion, kind: motion, detects: {burglar: 0.9}, false_alarm: {prior: 0.01}}
alerts:
  fire: {threshold: 0.2, backstop: 60s}
  burglar: {threshold: 0.2}
"""


@pytest.fixture
def start_broker(tmp_path):
    """start_broker(*lines of mosquitto.conf) returns a running Broker."""
    brokers = []

    def start(*config):
        brokers.append(Broker(tmp_path / f"broker{len(brokers)}", *config))
        return brokers[-1].start()

    yield start
    for broker in brokers:
        broker.close()


@pytest.fixture
def broker(start_broker):
    """A Mosquitto with its default settings."""
    return start_broker()


@pytest.fixture
def start_daemon(tmp_path):
    """start_daemon(broker or URL, *homes, options=[...], env={...}) returns an online Daemon."""
    daemons = []
    indices = count()

    def start(broker, *homes, wait=True, **settings):
        url = broker if isinstance(broker, str) else broker.url
        daemons.append(Daemon(tmp_path / f"daemon{next(indices)}", url, *homes, **settings))
        return daemons[-1].start(wait)

    yield start
    for daemon in daemons:
        daemon.kill()


@pytest.fixture
def house(tmp_path):
    """Either smoke alarm alerts by itself, and so does motion while the mode is away."""
    (path := tmp_path / "homes/house.yaml").parent.mkdir()
    path.write_text(HOUSE)
    return path


@pytest.fixture
def faults(tmp_path):
    return FaultInjector(tmp_path / "faults")


@pytest.fixture(params=["5", "3.1.1"])
def protocol(request):
    """Command-line options for each MQTT version."""
    return ["--protocol", request.param]


@pytest.fixture
def ntfy(tmp_path):
    with NtfyServer(tmp_path / "ntfy") as server:
        yield server


@pytest.fixture
def webhook():
    with WebhookServer() as server:
        yield server
