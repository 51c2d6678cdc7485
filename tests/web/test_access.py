"""Who may use the console, and what it reveals."""

import re
import subprocess
import sys

import pytest

from edged.config.load import load_home
from edged.web.app import ROUTES
from tests.support.web_console import PASSWORD, TOKEN, WebConsole


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    directory = tmp_path_factory.mktemp("console")
    options = "--allow-host", "Home.example.org"
    with WebConsole(directory, directory / "state", *options, prefix="/a/b") as console:
        console.log_in()
        yield console


def list_paths(method):
    routes = (path for route_method, path, _ in ROUTES if route_method == method)
    return [re.sub(r"{\w+}", "x", path) for path in routes if path != "/login"]


def test_every_route_needs_a_login(console):
    for method in ("GET", "POST"):
        for path in list_paths(method):
            reply = console.request(method, path)
            is_redirected = reply.headers.get("location", "").startswith("/a/b/login")
            assert reply.status == 401 or (reply.status == 303 and is_redirected), path
    assert console.get("/api/homes").status == 401  # a session is no token
    assert (
        console.request("GET", "/setup", None, {"Authorization": f"Bearer {TOKEN}"}).status == 303
    )


def test_every_change_needs_a_csrf_token_and_the_same_origin(console):
    valid = {"Cookie": console.cookie, "X-CSRF-Token": console.csrf_token}
    for path in (path for path in list_paths("POST") if not path.startswith("/api/")):
        for change in (
            {"X-CSRF-Token": ""},
            {"X-CSRF-Token": f"0{console.csrf_token}"},
            {"Origin": "http://other.example"},
            {"Sec-Fetch-Site": "same-site"},
        ):
            assert console.request("POST", path, "", valid | change).status == 403, (path, change)


def test_only_known_host_names_are_served(console):
    hosts = {"other.example": 400, "home.example.org:443": 200, "[::1]:1": 200, "[": 400, "": 400}
    assert {host: console.get("/setup", Host=host).status for host in hosts} == hosts


def test_responses_have_a_strict_policy_and_no_inline_code(console):
    reply = console.get("/setup")
    policy = reply.headers["content-security-policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy
    assert reply.headers["cache-control"] == "no-store"
    assert all(
        url.startswith(("/a/b/", "#")) for url in re.findall('(?:src|href)="(.*?)"', reply.text)
    )


def test_login_returns_only_to_a_page_of_the_console(console):
    body, headers = f"password={PASSWORD.replace(' ', '+')}", {"X-Forwarded-Proto": "https"}
    for target, expected in (("/a/b/homes/x", "/a/b/homes/x"), ("//other.example", "/a/b/")):
        reply = console.request("POST", f"/login?next={target}", body, headers)
        assert reply.headers["location"] == expected
        assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(
            reply.headers["set-cookie"].split("; ")
        )
    assert console.request("POST", "/login", "x" * 9000).status == 413


def test_generated_password_is_shown_once_and_attempts_are_limited(tmp_path, start_console):
    console = start_console(tmp_path / "state", env={})
    password = re.search(r"The password is (\S+)", console.log)[1]
    stored = tmp_path / "state/web/credentials.json"
    assert console.log_in(password).status == 303
    assert stored.parents[1].stat().st_mode & 0o777 == 0o700
    assert stored.stat().st_mode & 0o777 == 0o600
    assert password not in stored.read_text()
    assert console.cookie.partition("=")[2] not in stored.read_text()
    assert [console.log_in("wrong").status for _ in range(6)] == [401] * 5 + [429]
    assert console.log_in(password).status == 429
    assert console.get("/setup").status == 200
    assert console.call_api("/homes").status == 401  # no token is set

    console.kill()
    (password_file := tmp_path / "password").write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
    console.command += ["--web-password-file", password_file]
    console.start()
    assert console.log.count("The password is") == 1
    assert console.get("/setup").status == 303  # the new password has ended the session
    assert console.log_in().status == 303
    console.post("/logout")
    assert console.get("/setup").status == 303


def test_api_lists_homes_and_takes_commands(house, broker, start_daemon, start_console):
    daemon = start_daemon(broker, house)
    console = start_console(daemon.state_dir)
    client = broker.connect_client("edged/+/alerts/+")
    for sensor in load_home(house).sensors.values():
        client.publish(sensor.topic[0], "off")
    client.publish("house/smoke", "on")
    alert = client.wait_for("edged/house/alerts/fire").json
    reply = console.call_api("/homes/house/commands", {"action": "ack", "alert": "fire"})
    assert reply.json["reply"].startswith("fire acknowledged")
    status = console.call_api("/homes/house").json
    assert status["online"] and status["alerts"]["fire"]["acknowledged"]
    assert status["latest"]["fire"]["id"] == alert["id"]
    [home] = console.call_api("/homes").json["homes"]
    assert (home["home"], home["open"], home["protection"]["status"]) == ("house", ["fire"], "ok")
    [entry] = console.call_api("/homes/house/incidents").json["entries"]
    assert (entry["id"], entry["title"], entry["real"]) == (alert["incident"], alert["title"], None)
    assert console.call_api("/homes/other").status == 404
    assert console.call_api("/homes/house/commands", {"action": "dance"}).status == 422
    wrong = {"Authorization": "Bearer wrong"}
    statuses = [console.request("GET", "/api/homes", None, wrong).status for _ in range(6)]
    assert statuses == [401] * 5 + [429]


def test_no_page_holds_a_secret_and_an_armed_home_cannot_be_edited(site):
    from edged.config.panel_code import hash_code

    code_hash, url = hash_code("1234"), site.webhook.get_url("/very-secret")
    text = site.path.read_text().replace("url_file: owner", f'url: "{url}"')
    site.path.write_text(text.replace("exit_delay: 5s", f"code_hash: {code_hash}"))
    site.daemon.reload()
    site.daemon.wait_for_event("reloaded")
    console = site.console
    console.post("/homes/demo/commands", action="arm", mode="home")
    paths = (path.replace("/homes/x", "/homes/demo") for path in list_paths("GET"))
    pages = [console.get(path).text for path in paths if path != "/events"]
    pages.append(console.call_api("/homes/demo").text)
    assert "hidden://2" in "".join(pages)
    assert [page for page in pages if "very-secret" in page or code_hash[-20:] in page] == []
    reply = console.post("/homes/demo/recipients", name="Kim", url=site.webhook.get_url("/kim"))
    assert "disarm it" in reply.text and "Kim" not in site.path.read_text()


def test_daemon_imports_nothing_of_the_web_stack():
    code = "import sys, edged.cli.run_command, edged.daemon.service; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"starlette", "uvicorn", "jinja2", "anyio", "edged.web"}.isdisjoint(modules)
