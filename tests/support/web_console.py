"""`edged web` as a subprocess, an HTTP client for it, and a Chromium that stays on loopback."""

import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from tests.support.broker import find_free_port, wait_until

PASSWORD = "correct horse battery"
TOKEN = "a-token-for-the-tests"
PHONE = {"width": 390, "height": 844}
DESKTOP = {"width": 1280, "height": 800}
CHROMIUM_ARGUMENTS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def launch_chromium(playwright):
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, "Chromium is not on the PATH; scripts/test fetches it, or set CHROMIUM"
    return playwright.chromium.launch(executable_path=path, args=CHROMIUM_ARGUMENTS)


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        return json.loads(self.body)


class WebConsole:
    """`edged web --state-dir STATE_DIR OPTIONS`, logging to a file in `directory`."""

    def __init__(self, directory, state_dir, *options, prefix="", env=None):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.port, self.prefix = find_free_port(), prefix
        self.url = f"http://127.0.0.1:{self.port}{prefix}"
        self.command = [sys.executable, "-m", "edged", "web", "--state-dir", state_dir]
        self.command += ["--port", self.port, "--path-prefix", prefix, *options]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("EDGED_")}
        secrets = {"EDGED_WEB_PASSWORD": PASSWORD, "EDGED_WEB_TOKEN": TOKEN}
        self.env = inherited | (secrets if env is None else env)
        self.process = None
        self.cookie = self.csrf_token = ""

    @property
    def log(self):
        return (self.directory / "web.log").read_text(errors="replace")

    def start(self):
        with (self.directory / "web.log").open("ab") as log:
            command = list(map(str, self.command))
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self.env)
        wait_until(self._is_listening, lambda: f"the console:\n{self.log}")
        self.request("GET", "/login")
        return self

    def _is_listening(self):
        assert self.process.poll() is None, self.log
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def request(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request(method, self.prefix + path, body, headers or {})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def log_in(self, password=PASSWORD):
        reply = self.request("POST", "/login", urlencode({"password": password}))
        if reply.status == 303:
            self.cookie = reply.headers["set-cookie"].partition(";")[0]
            self.csrf_token = re.search('data-csrf-token="(.*?)"', self.get("/setup").text)[1]
        return reply

    def get(self, path, **headers):
        return self.request("GET", path, None, {"Cookie": self.cookie, **headers})

    def post(self, path, **form):
        headers = {"Cookie": self.cookie, "X-CSRF-Token": self.csrf_token, "HX-Request": "true"}
        return self.request("POST", path, urlencode(form), headers)

    def call_api(self, path, data=None):
        body = None if data is None else json.dumps(data)
        headers = {"Authorization": f"Bearer {TOKEN}"}
        return self.request("GET" if data is None else "POST", f"/api{path}", body, headers)

    def create_browser_context(self, browser, viewport, **options):
        """Return a context that has this client's session."""
        context = browser.new_context(viewport=viewport, **options)
        if self.cookie:
            name, _, value = self.cookie.partition("=")
            context.add_cookies([{"name": name, "value": value, "url": f"{self.url}/"}])
        return context
