"""The real Home Assistant with the integration `bench`, and a client that operates it."""

import json
import shutil
import subprocess
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from benchmarks.harness.home_assistant import (
    build_config_entries,
    build_config_entry,
    build_http_settings,
    build_launch_command,
)
from benchmarks.harness.system_under_test import HARNESS_DIRECTORY, build_clean_environment
from tests.support.broker import wait_until

START_TIMEOUT_SECONDS = 180
CONFIGURATION = {
    "homeassistant": {"time_zone": "UTC", "country": "GB"},
    "logger": {"default": "warning"},
    **{domain: {} for domain in ("recorder", "history", "config", "bench")},
    "notify": [],
    "alarm_control_panel": [{"platform": "manual", "name": "House", "code_arm_required": False}],
}
MANIFEST = {"domain": "bench", "name": "Bench", "version": "1", "dependencies": ["valve"]}


class ApiClient:
    def __init__(self, url, token):
        self.events = []
        self._ids, self._stack = count(1), ExitStack()
        address = url.replace("http", "ws") + "/api/websocket"
        self._socket = self._stack.enter_context(connect(address, proxy=None, max_size=None))
        self._socket.recv()
        self._socket.send(json.dumps({"type": "auth", "access_token": token}))
        self.login_result = json.loads(self._socket.recv())["type"]

    def request(self, message_type, **fields):
        """Return the whole response."""
        self._socket.send(json.dumps({"id": next(self._ids), "type": message_type, **fields}))
        while (message := json.loads(self._socket.recv(30)))["type"] == "event":
            self.events.append(message["event"])
        return message

    def call_service(self, service, data=None, **fields):
        domain, name = service.split(".")
        return self.request(
            "call_service", domain=domain, service=name, service_data=data or {}, **fields
        )

    def close(self):
        self._stack.close()


class RealHomeAssistant:
    def __init__(self, directory: Path, venv: Path) -> None:
        self.directory, self.process, self.client = directory, None, None
        self._command = build_launch_command(venv, directory)
        (integration := directory / "custom_components/bench").mkdir(parents=True)
        shutil.copy(HARNESS_DIRECTORY / "bench_integration.py", integration / "__init__.py")
        (integration / "manifest.json").write_text(json.dumps(MANIFEST))
        (integration / "config_flow.py").write_text(
            "from homeassistant.config_entries import ConfigFlow\n"
            "class Flow(ConfigFlow, domain='bench'): pass\n"
        )
        (directory / "configuration.yaml").write_text(json.dumps(CONFIGURATION))
        (directory / ".storage").mkdir()
        http_settings = build_http_settings()
        for stored in (build_config_entries(build_config_entry("bench")), http_settings):
            (directory / ".storage" / stored["key"]).write_text(json.dumps(stored))
        self.port = http_settings["data"]["stable"]["server_port"]
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self) -> None:
        with (log_path := self.directory / "output.log").open("ab") as log:
            environment = build_clean_environment()
            self.process = subprocess.Popen(self._command, env=environment, stdout=log, stderr=log)
        wait_until(self._connect_if_running, log_path.read_text, START_TIMEOUT_SECONDS)

    def _connect_if_running(self) -> bool:
        with suppress(OSError, WebSocketException):
            self.client = self.client or ApiClient(self.url, self.read_token("admin"))
            return self.client.request("get_config")["result"]["state"] == "RUNNING"
        return False

    def stop(self) -> None:
        if self.client:
            self.client.close()
            self.client = None
        if self.process:
            self.process.terminate()
            self.process.wait()

    def read_token(self, user: str) -> str:
        if not (token := (self.directory / f"{user}.token").read_text()):
            raise OSError("the token has not been written yet")
        return token

    def set_state(self, entity, state, **attributes) -> None:
        data = {"entity": entity, "state": state, "attributes": attributes}
        assert self.client.call_service("bench.set_state", data)["success"]

    def remove_entity(self, entity) -> None:
        self.set_state(entity, None)

    def get_state(self, entity) -> str:
        states = self.client.request("get_states")["result"]
        return next(state["state"] for state in states if state["entity_id"] == entity)

    def get_notification_titles(self) -> list[str]:
        return [n["title"] for n in self.client.request("persistent_notification/get")["result"]]
