"""What Apprise sends for each urgency, and that text stays text. Nothing leaves the process."""

import json
from urllib.parse import parse_qsl

import pytest
import requests

from edged.notify.apprise_sender import Destination

PUSHOVER = f"pover://{'u' * 30}@{'t' * 30}"
TELEGRAM = "tgram://123456789:abcdefg_hijklmnop/100"
MARKUP = "<b>x</b> *y* [a](b)"


@pytest.fixture
def send(monkeypatch):
    """send(URL, urgency) returns the payload of the request that would have been made."""
    payloads = []

    def record_request(_session, request, **_):
        body = request.body.decode() if isinstance(request.body, bytes) else request.body
        is_json = body.startswith("{")
        pairs = [] if is_json else parse_qsl(body)
        payloads.append(json.loads(body) if is_json else dict(pairs))
        response = requests.Response()
        response.status_code, response._content = 200, b'{"ok": true, "status": 1, "code": 200}'
        return response

    monkeypatch.setattr(requests.Session, "send", record_request)

    def send_message(url, urgency):
        content = {"title": MARKUP, "message": MARKUP, "urgency": urgency}
        assert Destination(url).send(content | {"buttons": {}, "fields": {}}) is None
        return payloads[-1]

    return send_message


@pytest.mark.parametrize(
    ("url", "key", "low", "critical"),
    [
        (PUSHOVER, "priority", "-1", "2"),
        (f"{PUSHOVER}?priority=low", "priority", "-1", "2"),
        (TELEGRAM, "disable_notification", True, False),
        ("gotify://127.0.0.1/token", "priority", 3, 10),
        ("bark://127.0.0.1/device", "level", "passive", "critical"),
        ("json://127.0.0.1/", "type", "info", "failure"),
    ],
)
def test_a_fire_is_loud_and_a_low_battery_is_not(send, url, key, low, critical):
    assert (send(url, "low")[key], send(url, "critical")[key]) == (low, critical)


def test_pushover_repeats_for_a_limited_time_unless_the_url_says_otherwise(send):
    payload = send(f"{PUSHOVER}?expire=1200", "critical")
    assert (payload["retry"], payload["expire"]) == ("60", "1200")


@pytest.mark.parametrize(
    "url", [TELEGRAM, f"{TELEGRAM}?format=html", f"{TELEGRAM}?format=markdown"]
)
def test_markup_is_escaped_in_telegram(send, url):
    payload = send(url, "high")
    unescaped = "<b>x" if payload["parse_mode"].upper() == "HTML" else "*y*"
    assert unescaped not in payload["text"]


@pytest.mark.parametrize(("text_format", "unescaped"), [("html", "<b>"), ("markdown", "*y*")])
def test_markup_is_escaped_in_a_webhook(send, text_format, unescaped):
    assert unescaped not in send(f"json://127.0.0.1/?format={text_format}", "high")["message"]
