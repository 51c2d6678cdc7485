"""TLS, passwords, and secrets in logs and history."""

import ssl
import subprocess

import pytest
import trustme

from edged.daemon.settings import load_settings
from edged.errors import InputError
from tests.support.broker import DEFAULT_TIMEOUT_SECONDS

FIRE_TOPIC = "edged/house/alerts/fire"
SECRET = "correct-horse-7"


def test_tls_verifies_the_broker_and_shows_a_client_certificate(
    start_broker, start_daemon, house, tmp_path
):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "both.pem")
    files = f"cafile {ca}", f"certfile {pem}", f"keyfile {pem}"
    broker = start_broker(*files, "require_certificate true")
    url = broker.url.replace("mqtt:", "mqtts:")
    untrusting = start_daemon(url, house, options=["--cert-file", pem], wait=False)
    assert "not trusted" in untrusting.wait_for_event("broker_unreachable")["detail"]
    untrusting.kill()

    daemon = start_daemon(url, house, options=["--ca-file", ca, "--cert-file", pem])
    context = ssl.create_default_context(cafile=ca)
    context.load_cert_chain(pem)
    client = broker.connect_client(FIRE_TOPIC, tls=context)
    client.publish("house/motion", "x" * 100_000)
    for _ in range(200):
        client.publish("house/motion", "OFF", wait=False)
    client.publish("house/smoke", "ON")
    client.wait_for(FIRE_TOPIC)
    assert daemon.get_status()["counters"]["connections"] == 1


def test_a_password_is_used_and_never_shown(start_broker, start_daemon, house, tmp_path):
    (tmp_path / "users").write_text(f"edged:{SECRET}\n")
    subprocess.run(["mosquitto_passwd", "-U", tmp_path / "users"], check=True)
    broker = start_broker("allow_anonymous false", f"password_file {tmp_path}/users")
    (tmp_path / "password").write_text(SECRET + "\r\n")
    options = ["--username", "edged", "--log-level", "debug"]
    accepted = start_daemon(
        broker, house, options=[*options, "--password-file", tmp_path / "password"]
    )
    rejected = start_daemon(
        broker, house, options=options, env={"EDGED_PASSWORD": SECRET * 2}, wait=False
    )
    assert "user name and password" in rejected.wait_for_event("broker_unreachable")["detail"]
    exposed = start_daemon(broker, house, options=["--password", SECRET], wait=False)
    assert exposed.process.wait(DEFAULT_TIMEOUT_SECONDS) == 2
    assert SECRET not in accepted.log + rejected.log + exposed.log + str(rejected.get_status())


@pytest.mark.parametrize("url", [f"mqtt://me:{SECRET}@127.0.0.1", f"me:{SECRET}@127.0.0.1:1883"])
def test_a_password_in_the_url_is_refused_and_not_echoed(url):
    with pytest.raises(InputError, match="out of the URL") as refusal:
        load_settings(broker=url)
    assert SECRET not in str(refusal.value)


def test_discovery_that_a_wide_filter_catches_is_not_logged_or_stored(broker, start_daemon, house):
    house.write_text(house.read_text().replace("house/attic", "'homeassistant/#'"))
    broker.connect_client().publish(
        "homeassistant/alarm/ring/config", {"code": SECRET}, retain=True
    )
    daemon = start_daemon(broker, house)
    shown = str(daemon.get_status())
    daemon.stop()
    assert SECRET not in daemon.log + daemon.run_cli("history").stdout + shown
