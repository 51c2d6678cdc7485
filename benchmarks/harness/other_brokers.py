"""Brokers other than Mosquitto, on a free loopback port. Both speak only MQTT 3.1.1."""

from tests.support.broker import Broker

AEDES_SCRIPT = """
const { Aedes } = require("aedes");
Aedes.createBroker().then((broker) =>
  require("net").createServer({ noDelay: true }, broker.handle).listen(%d, "127.0.0.1"));
"""


class AedesBroker(Broker):
    """Needs `node` on PATH, and aedes 1.x in NODE_PATH."""

    def build_command(self) -> list[str]:
        return ["node", "-e", AEDES_SCRIPT % self.port]


class NatsBroker(Broker):
    """Needs `nats-server` on PATH."""

    redelivery_delay_seconds = 35.0

    def build_command(self) -> list[str]:
        (path := self.directory / "nats.conf").write_text(
            f'server_name: test\nlisten: "127.0.0.1:-1"\n'
            f'jetstream {{ store_dir: "{self.directory}" }}\n'
            f'mqtt {{ listen: "127.0.0.1:{self.port}" }}\n'
        )
        return ["nats-server", "-c", str(path)]


BROKERS = {"mosquitto": Broker, "aedes": AedesBroker, "nats": NatsBroker}
