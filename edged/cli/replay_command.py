"""edged replay: run a history through the daemon's logic."""

import argparse
import sys
from collections.abc import Iterable

from pydantic_core import to_json

from edged.analysis.history import read_history
from edged.analysis.replay import replay_events
from edged.analysis.replay_driver import TimedEvent
from edged.analysis.response_replay import (
    ActionReplayed,
    NotificationReplayed,
    ResponseReportingEngine,
)
from edged.cli.styles import escape_control_characters
from edged.config.load import load_home
from edged.engine.engine import Engine
from edged.engine.events import AdvisoryRaised, AlertRaised, HealthChanged, StateChanged
from edged.engine.times import format_time

_STATUSES_WITHOUT_READING = ("unknown", "offline", "stale", "unreadable", "bypassed")
_ACTION_FORMATS = {
    "started": "would run {}",
    "ended": "would send the `on_close` of {}",
    "cancelled": "would cancel {}",
    "verified": "the history confirms {}",
    "failed": "the history does not confirm {}",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("home", metavar="HOME", help="a home file")
    parser.add_argument("history", metavar="FILE", help="JSON Lines, or Home Assistant's CSV")
    parser.add_argument("--until", metavar="TIME", help="ISO 8601 (default: the last message)")
    parser.add_argument("--json", action="store_true", help="print every message, a line each")


def run(args: argparse.Namespace) -> int:
    home = load_home(args.home)
    engine_class = ResponseReportingEngine if home.recipients or home.actions else Engine
    messages = read_history(args.history, home)
    events = replay_events(home, messages, args.until, engine_class, publishes_drift=args.json)
    if args.json:
        for time, (topic, payload, _) in events:
            line = to_json({"time": format_time(time), "topic": topic, "payload": payload})
            sys.stdout.write(line.decode() + "\n")
    else:
        _print_timeline(events)
    return 0


def _print_timeline(events: Iterable[TimedEvent]) -> None:
    incidents: set[str] = set()
    statuses: dict[str, str] = {}
    has_reading = False
    alert_count = advisory_count = 0
    for time, event in events:
        name = event.name
        match event:
            case AlertRaised(payload=alert):
                alert_count += 1
                heading = f"{name} ({alert['reason']}): {alert['title']}"
                _print_entry(time, heading, alert["message"], alert["summary"])
            case AdvisoryRaised(payload=advisory):
                advisory_count += 1
                heading = f"advisory ({name}{', urgent' if advisory['urgent'] else ''})"
                if name == "closed":
                    heading = f"{advisory['alert']} closed"
                _print_entry(time, f"{heading}: {advisory['title']}", advisory["message"])
            case NotificationReplayed(payload=notification):
                detail = f"({notification['kind']}, {notification['urgency']})"
                _print_entry(time, f"would tell {name} {detail}: {notification['title']}")
            case ActionReplayed(payload=action):
                _print_entry(time, _ACTION_FORMATS[action["status"]].format(name))
            case StateChanged(payload=state) if state["incident"]:
                incidents.add(state["incident"])
            case HealthChanged(payload=health) if health["status"] != statuses.get(name):
                status = statuses[name] = health["status"]
                has_reading |= status not in _STATUSES_WITHOUT_READING
                if status not in ("ok", "unknown"):
                    _print_entry(time, f"{name} is {status}: {health['detail']}")
    print(f"Incidents: {len(incidents)}. Alerts: {alert_count}. Advisories: {advisory_count}.")
    if not has_reading:
        print("No sensor got a reading from this history; check their topics and fields.")


def _print_entry(time: float, heading: str, *details: str) -> None:
    lines = [f"{format_time(time)}  {heading}", *(f"    {detail}" for detail in details)]
    print(*map(escape_control_characters, lines), sep="\n")
