"""Emergencies among seeded restarts, redeliveries, retained copies and clock steps.

The tests run one seed, and benchmarks/emergencies.py many. Only a backstop can alert, so an alarm
must survive for BACKSTOP_SECONDS, whatever happens meanwhile.
"""

import json
import random
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support.broker import Broker, Daemon
from tests.support.fault_campaigns import DURABLE_CONFIG
from tests.support.fault_injection import FaultInjector

BACKSTOP_SECONDS = 1.0
FAULTS = ("kill", "stop", "power_cut", "redelivery", "reload", "broker_restart", "clock_step")


def build_home(room_count):
    rooms = [f"room{number}" for number in range(room_count)]
    sensor = {"kind": "smoke", "hold": "1h", "false_alarm": {"prior": 0.1}}
    return {
        "causes": {room: {"prior": 1e-6} for room in rooms},
        "sensors": {
            f"{room}_smoke": {"topic": room, "detects": {room: 0.9}, **sensor} for room in rooms
        },
        "alerts": {room: {"threshold": 0.99, "backstop": f"{BACKSTOP_SECONDS}s"} for room in rooms},
    }


class EmergencySimulation:
    """Each emergency has a room of its own. One further room has none, and must never alert."""

    def __init__(self, directory, seed, emergency_count):
        self.fault_count = 0
        self._directory, self._rng = Path(directory), random.Random(seed)
        self._rooms = [f"room{number}" for number in range(emergency_count + 1)]
        self._faults = FaultInjector(self._directory / "faults")
        self._home_path = self._directory / "simulated.yaml"
        self._home_path.write_text(json.dumps(build_home(len(self._rooms))))

    def run_emergencies(self):
        """Return the number of incident ids under which each room alerted."""
        with ExitStack() as stack:
            self._broker = stack.enter_context(Broker(self._directory / "broker", *DURABLE_CONFIG))
            client = self._broker.connect_client("edged/+/alerts/+", client_id="subscriber")
            for room in self._rooms:  # every subscription replays these stale clears
                client.publish(room, "OFF", retain=True)
            daemon = Daemon(
                self._directory / "daemon",
                self._broker.url,
                self._home_path,
                launcher=self._faults.launcher,
            )
            self._daemon = stack.enter_context(daemon)
            for room in self._rooms[:-1]:
                self._run_emergency(client, room)
            time.sleep(2 * BACKSTOP_SECONDS)
            alerts = [message.json for message in client.messages]
        return [len({a["incident"] for a in alerts if a["alert"] == room}) for room in self._rooms]

    def _run_emergency(self, client, room):
        def raise_alarm():
            client.wait_connected()
            client.publish(room, "ON", retain=self._rng.random() < 0.3)

        if self._rng.random() < 0.5:
            self._inject_fault(raise_alarm)
        else:
            raise_alarm()
        for _ in range(self._rng.randint(1, 2)):
            time.sleep(self._rng.uniform(0, 1.2 * BACKSTOP_SECONDS))
            self._inject_fault(lambda: None)
        with suppress(TimeoutError):
            client.wait_for(f"edged/+/alerts/{room}")

    def _inject_fault(self, during_fault):
        daemon, faults, fault = self._daemon, self._faults, self._rng.choice(FAULTS)
        wall_ahead = self._rng.uniform(-1e5, 1e5)
        self.fault_count += 1
        if fault == "clock_step":
            faults.set_faults(wall_ahead=wall_ahead)
        elif fault == "reload":
            self._home_path.write_text(self._home_path.read_text() + "\n# edited")
            daemon.reload()
        elif fault == "broker_restart":
            self._broker.restart()
        elif fault == "power_cut":
            faults.cut_power(daemon, wall_ahead)
        elif fault == "redelivery":  # the alarm is processed, but neither stored nor acknowledged
            faults.set_faults(stalled=True)
        elif fault == "stop":
            daemon.stop()
        else:
            daemon.kill()
        during_fault()
        if fault == "redelivery":
            time.sleep(0.05)
            faults.cut_power(daemon, wall_ahead)
            faults.set_faults(stalled=False)
        if daemon.process.poll() is not None:
            daemon.start()
