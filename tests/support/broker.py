"""A real Mosquitto on a free loopback port, a client for tests, and the daemon as a subprocess."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import paho.mqtt.client as mqtt

from edged.daemon import client as control_client

DEFAULT_TIMEOUT_SECONDS = 30.0  # generous, because a loaded machine must not fail a test


def wait_until(condition, description="a condition", timeout=DEFAULT_TIMEOUT_SECONDS):
    """Poll `condition` and return its first truthy result."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(
                f"waited {timeout} s for {description() if callable(description) else description}"
            )
        time.sleep(0.005)
    return result


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def find_mosquitto():
    directories = [os.environ.get("PATH", ""), "/usr/sbin", "/usr/local/sbin", "/opt/homebrew/sbin"]
    program = shutil.which("mosquitto", path=os.pathsep.join(directories))
    if program is None:
        raise RuntimeError("these tests need Mosquitto: apt install mosquitto")
    return program


class Broker:
    """Mosquitto with its defaults, plus the given lines of mosquitto.conf."""

    redelivery_delay_seconds = 0.0  # Mosquitto redelivers as soon as a client reconnects

    def __init__(self, directory, *config):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.config = list(config)
        self.port = find_free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.process = None
        self._clients = []

    def build_command(self):
        lines = [
            f"user {getpass.getuser()}",  # as root, Mosquitto switches to a user without access
            f"persistence_location {self.directory}/",
            f"listener {self.port} 127.0.0.1",
            *self.config,
        ]
        if not any("allow_anonymous" in line for line in lines):
            lines.append("allow_anonymous true")
        config_file = self.directory / "mosquitto.conf"
        config_file.write_text("\n".join(lines) + "\n")
        return [find_mosquitto(), "-c", str(config_file)]

    def start(self):
        with (self.directory / "mosquitto.log").open("ab") as log:
            self.process = subprocess.Popen(self.build_command(), stdout=log, stderr=log)
        wait_until(self._is_listening, "Mosquitto to listen")
        return self

    def _is_listening(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"Mosquitto did not start:\n{self.log}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    @property
    def log(self):
        return (self.directory / "mosquitto.log").read_text(errors="replace")

    def stop(self, signal_number=signal.SIGTERM):
        if self.process is not None and self.process.poll() is None:
            self.process.send_signal(signal_number)
            self.process.wait(DEFAULT_TIMEOUT_SECONDS)

    def kill(self):
        self.stop(signal.SIGKILL)

    def restart(self):
        self.stop()
        self.start()

    def connect_client(self, *filters, **options):
        """A connected Client that is subscribed to the filters, and closed with the broker."""
        self._clients.append(Client(self.port, *filters, **options))
        return self._clients[-1]

    def close(self):
        for client in self._clients:
            client.close()
        self.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()


@dataclass
class ReceivedMessage:
    topic: str
    payload: bytes
    retain: bool
    received_at: float  # time.monotonic()

    @property
    def text(self):
        return self.payload.decode()

    @property
    def json(self):
        return json.loads(self.payload)


class Client:
    """Publishes, and records every message. With `client_id`, its session is persistent."""

    def __init__(
        self, port, *filters, username=None, password=None, tls=None, client_id="", v5=False
    ):
        self.messages = []
        self._filters = list(filters)
        self._ready = threading.Event()
        session = {"protocol": mqtt.MQTTv5} if v5 else {"clean_session": not client_id}
        self.paho = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, client_id, **session)
        self.paho.on_connect = self._on_connect
        self.paho.on_disconnect = lambda *_: self._ready.clear()
        self.paho.on_subscribe = lambda *_: self._ready.set()
        self.paho.on_message = lambda _client, _data, message: self.messages.append(
            ReceivedMessage(message.topic, message.payload, bool(message.retain), time.monotonic())
        )
        self.paho.reconnect_delay_set(0.05, 0.05)
        if username is not None:
            self.paho.username_pw_set(username, password)
        if tls is not None:
            self.paho.tls_set_context(tls)
        self.paho.connect("127.0.0.1", port)
        self.paho.loop_start()
        self.wait_connected()

    def _on_connect(self, client, _data, _flags, reason, _properties):
        if reason.is_failure:
            return
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._filters:
            client.subscribe([(topic, 1) for topic in self._filters])
        else:
            self._ready.set()

    def wait_connected(self):
        wait_until(self._ready.is_set, "the test client to connect")

    def subscribe(self, topic):
        self._filters.append(topic)
        self._ready.clear()
        self.paho.subscribe(topic, 1)
        self.wait_connected()

    def publish(self, topic, payload, *, retain=False, qos=1, wait=True, properties=None):
        """Sends text or bytes as they are, anything else as JSON, and waits for the broker."""
        if not isinstance(payload, str | bytes):
            payload = json.dumps(payload)
        sent = self.paho.publish(topic, payload, qos, retain, properties)
        if wait:
            sent.wait_for_publish(DEFAULT_TIMEOUT_SECONDS)
        return sent

    def get_received(self, topic="#"):
        return [m for m in list(self.messages) if mqtt.topic_matches_sub(topic, m.topic)]

    def wait_for(
        self, topic, predicate=lambda message: True, *, count=1, timeout=DEFAULT_TIMEOUT_SECONDS
    ):
        """The count-th message received on `topic` for which predicate(message) holds."""
        return wait_until(
            lambda: [m for m in self.get_received(topic) if predicate(m)][count - 1 :],
            lambda: f"{topic}; last received {[(m.topic, m.payload) for m in self.messages[-8:]]}",
            timeout,
        )[0]

    def close(self):
        self.paho.disconnect()
        self.paho.loop_stop()


class Daemon:
    """`edged run HOMES --broker URL --state-dir DIRECTORY/state OPTIONS`, logging to a file."""

    def __init__(self, directory, url, *homes, options=(), env=None, launcher=None):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.state_dir = self.directory / "state"
        self.launcher = launcher or [sys.executable, "-m", "edged"]
        self.arguments = [*map(str, homes), "--state-dir", str(self.state_dir)]
        self.arguments += ["--broker", url] if url else []
        self.arguments += map(str, options)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("EDGED_")}
        self.env = {**inherited, "EDGED_LOG_FORMAT": "json", **(env or {})}
        self.process = None
        self._event_count_before_start = 0

    def start(self, wait=True):
        with (self.directory / "edged.log").open("ab") as log:
            self._event_count_before_start = len(self.get_events())
            command = [*self.launcher, "run", *self.arguments]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self.env)
        if wait:
            self.wait_for_event("online")
        return self

    @property
    def log(self):
        return (self.directory / "edged.log").read_text(errors="replace")

    def get_events(self, name=None):
        """The log lines of every start so far, or those whose `event` is name."""
        complete_lines = [line for line in self.log.splitlines() if line[:1] + line[-1:] == "{}"]
        return [
            event for event in map(json.loads, complete_lines) if name in (None, event.get("event"))
        ]

    def wait_for_event(self, name, *, count=1, timeout=DEFAULT_TIMEOUT_SECONDS):
        """The count-th log line with this `event` since the last start."""

        def find_events():
            has_exited = self.process.poll() is not None
            since_start = self.get_events()[self._event_count_before_start :]
            matching = [event for event in since_start if event.get("event") == name][count - 1 :]
            if has_exited and not matching:
                raise RuntimeError(f"edged ended with {self.process.returncode}:\n{self.log}")
            return matching

        return wait_until(
            find_events, lambda: f"'{name}' in the log:\n{self.log[-4000:]}", timeout
        )[0]

    def run_cli(self, *arguments):
        """Runs a command such as `status --json` against this daemon."""
        command = [sys.executable, "-m", "edged", *map(str, arguments)]
        command += ["--state-dir", str(self.state_dir)]
        return subprocess.run(command, capture_output=True, text=True, env=self.env)

    def get_status(self):
        return control_client.get_status(self.state_dir)

    def get_problems(self):
        return {problem["kind"]: problem["detail"] for problem in self.get_status()["problems"]}

    def get_memory_mib(self, field="VmRSS"):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024

    def get_store_mb(self):
        return sum(file.stat().st_size for file in self.state_dir.iterdir()) / 1e6

    def send_command(self, action, alert, home=None):
        return control_client.send_command(self.state_dir, home, {"action": action, "alert": alert})

    def wait_for_messages(self, count):
        """Wait until the daemon has received `count` messages since it started."""
        wait_until(lambda: self.get_status()["counters"]["messages"] >= count, f"{count} messages")

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    def stop(self, signal_number=signal.SIGTERM):
        if self.process is None:
            return None
        if self.process.poll() is None:
            self.process.send_signal(signal_number)
        return self.process.wait(DEFAULT_TIMEOUT_SECONDS)

    def kill(self):
        self.stop(signal.SIGKILL)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
