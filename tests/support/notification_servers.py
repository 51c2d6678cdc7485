"""A real ntfy server, a real SMTP server and a scriptable webhook, all on loopback."""

import email
import email.policy
import json
import os
import shutil
import socket
import subprocess
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from aiosmtpd.controller import Controller

from tests.support.broker import DEFAULT_TIMEOUT_SECONDS, find_free_port, wait_until

UNLIMITED = ("--visitor-request-limit-exempt-hosts", "127.0.0.1")


class NtfyServer:
    """`options` are those of `ntfy serve`. Its message cache survives a restart."""

    def __init__(self, directory, options=UNLIMITED):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.options = options
        self.port = find_free_port()
        self.base_url = f"http://127.0.0.1:{self.port}"
        self.process = None

    def get_url(self, topic, credentials=""):
        """`mode=private` keeps Apprise from ever falling back to the public server."""
        return f"ntfy://{credentials}127.0.0.1:{self.port}/{topic}?mode=private"

    def start(self):
        if not (program := shutil.which("ntfy")):
            raise RuntimeError("these tests need the ntfy server; scripts/test obtains it")
        (config_file := self.directory / "server.yml").write_text("web-root: disable\n")
        command = [program, "serve", "--config", str(config_file), *self.options]
        command += ["--listen-http", f"127.0.0.1:{self.port}"]
        command += ["--cache-file", str(self.directory / "cache.db")]
        command += ["--cache-startup-queries", "pragma journal_mode=WAL; pragma synchronous=off"]
        environment = {key: value for key, value in os.environ.items() if "NTFY" not in key}
        with (self.directory / "ntfy.log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        wait_until(self._is_listening, "ntfy to listen")
        return self

    def _is_listening(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"ntfy did not start:\n{(self.directory / 'ntfy.log').read_text()}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.kill()
            self.process.wait()

    def get_messages(self, topic):
        url = f"{self.base_url}/{topic}/json?poll=1&since=all"
        with urllib.request.urlopen(url, timeout=DEFAULT_TIMEOUT_SECONDS) as response:
            return [json.loads(line) for line in response]

    def wait_for(self, topic, title=""):
        """The first message on `topic` whose title contains `title`."""

        def find_messages():
            time.sleep(0.02)
            return [message for message in self.get_messages(topic) if title in message["title"]]

        return wait_until(find_messages, lambda: f"'{title}' in {self.get_messages(topic)}")[0]

    def post(self, url, body):
        assert url.startswith(f"{self.base_url}/")
        urllib.request.urlopen(url, body.encode(), DEFAULT_TIMEOUT_SECONDS).close()

    def press_button(self, message, label):
        """Do what the phone's app does for an `http` action."""
        (action,) = (action for action in message["actions"] if action["label"] == label)
        self.post(action["url"], action["body"])

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class SmtpServer:
    def __init__(self):
        self.messages = []
        self.response = "250 OK"
        self._controller = Controller(
            self, "127.0.0.1", find_free_port(), server_hostname="localhost", ready_timeout=30
        )
        port = self._controller.port
        self.url = f"mailto://127.0.0.1:{port}?from=edged@example.org&to=owner@example.org"

    async def handle_DATA(self, _server, _session, envelope):
        if self.response.startswith("250"):
            message = email.message_from_bytes(envelope.content, policy=email.policy.default)
            self.messages.append(message)
        return self.response

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()


class WebhookServer(ThreadingHTTPServer):
    """`statuses` maps a path to its HTTP status, or to None for no answer. The default is 200."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _WebhookHandler)
        self.statuses = {}
        self.requests = []  # (path, status, JSON body, time.monotonic())
        self.closed = threading.Event()
        self.address = f"127.0.0.1:{self.server_port}"

    def get_url(self, path):
        return f"json://{self.address}{path}"

    def get_bodies(self, path, status=200):
        return [request[2] for request in list(self.requests) if request[:2] == (path, status)]

    def wait_for(self, path, status=200, count=1):
        description = f"{count} requests to {path} with status {status}"
        return wait_until(lambda: self.get_bodies(path, status)[count - 1 :], description)[0]

    def handle_error(self, request, client_address):
        """A client that is killed resets its connection."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()


class _WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status = self.server.statuses.get(self.path, 200)
        body = json.loads(content) if content else {}
        self.server.requests.append((self.path, status, body, time.monotonic()))
        if status is None:
            self.server.closed.wait()
            return
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass
