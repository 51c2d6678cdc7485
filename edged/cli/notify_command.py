"""`edged notify` sends a test message to each recipient, or lists who was told what."""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from edged.cli.daemon_options import (
    add_home,
    add_home_assistant_options,
    add_state_dir,
    settings_from,
)
from edged.cli.styles import escape_control_characters
from edged.errors import InputError, format_suggestion

if TYPE_CHECKING:
    from edged.config.schema import Home, Recipient

TEST_MESSAGE = "This is only a test. Nothing is wrong."


class TestResultJson(TypedDict):
    """One element of the output of `test --json`."""

    recipient: str
    service: str | None
    ok: bool
    detail: str


def configure(parser: argparse.ArgumentParser) -> None:
    subparsers = parser.add_subparsers(dest="operation", required=True)
    summary = "send a test message to each recipient; no daemon is needed"
    test = subparsers.add_parser("test", help=summary, description=summary)
    add_home_assistant_options(test)
    add = test.add_argument
    add("home", type=Path, metavar="HOME", help="a home file")
    add("--recipient", action="append", metavar="NAME", help="only this one (all)")
    add(
        "--urgency",
        choices=["low", "normal", "high", "critical"],
        default="normal",
        help="critical is as loud as a fire (normal)",
    )
    add("--json", action="store_true", help="print JSON")
    summary = "list who was told, who acknowledged and which action ran"
    history = subparsers.add_parser("history", help=summary, description=summary)
    add_home(history)
    add_state_dir(history)
    history.add_argument("--json", action="store_true", help="print JSON Lines")


def run(args: argparse.Namespace) -> int:
    return _run_test(args) if args.operation == "test" else _print_history(args)


def _run_test(args: argparse.Namespace) -> int:
    from edged.config.load import load_home

    home = load_home(args.home)
    if not (names := list(dict.fromkeys(args.recipient or home.recipients))):
        raise InputError(f"{args.home} has no recipients; see docs/notifications.md")
    for name in names:
        if name not in home.recipients:
            raise InputError(f"no recipient '{name}'{format_suggestion(name, home.recipients)}")
    with ThreadPoolExecutor(len(names)) as executor:
        results = list(executor.map(partial(_send_test, home, args), names))
    if args.json:
        print(json.dumps(results))
    for result in () if args.json else results:
        service = f" ({result['service']})" if result["service"] else ""
        outcome = result["detail"] if result["ok"] else f"FAILED: {result['detail']}"
        print(f"{result['recipient']}{service}: {outcome}")
    return int(not all(result["ok"] for result in results))


def _send_test(home: "Home", args: argparse.Namespace, name: str) -> TestResultJson:
    title = f"Test from edged ({home.name})"
    if (recipient := home.recipients[name]).service:
        failure = _call_service(recipient, args, title)
        detail = failure or "accepted by Home Assistant"
        return {
            "recipient": name,
            "service": recipient.service,
            "ok": not failure,
            "detail": detail,
        }

    from edged.notify.apprise_sender import Destination
    from edged.notify.urls import read_recipient_url

    try:
        destination = Destination(read_recipient_url(recipient, args.home))
    except InputError as error:
        return {"recipient": name, "service": None, "ok": False, "detail": str(error)}
    failure = destination.send(
        {
            "title": title,
            "message": TEST_MESSAGE,
            "urgency": args.urgency,
            "buttons": {},
            "fields": {"home": home.name, "kind": "test", "urgency": args.urgency},
        }
    )
    detail = failure or "accepted by the service"
    service = destination.service_name
    return {"recipient": name, "service": service, "ok": not failure, "detail": detail}


def _call_service(recipient: "Recipient", args: argparse.Namespace, title: str) -> str | None:
    """Return the reason for a failure, or None."""
    from edged.interop.home_assistant.client import run_with_client
    from edged.notify.service_transport import build_service_data

    service = recipient.service
    assert service
    data = build_service_data(service, title, TEST_MESSAGE, args.urgency)
    try:
        if not (endpoint := settings_from(args).build_home_assistant_endpoint()):
            return "set --home-assistant and its token file"
        run_with_client(
            endpoint, lambda client: client.call_service(service, recipient.entity, data)
        )
    except InputError as error:
        return str(error)
    return None


def _print_history(args: argparse.Namespace) -> int:
    from edged.daemon.client import open_history

    history = open_history(args.state_dir)
    for record in history.read_responses(history.resolve_home_name(args.home)):
        if args.json:
            print(json.dumps(record))
        elif record["status"] != "queued":
            time = f"{datetime.fromtimestamp(record['unix_time']):%Y-%m-%d %H:%M:%S}"
            detail = record["detail"] or record["alert"]
            line = f"{time}  {record['status']:12}  {record['name'] or 'somebody'}: {detail}"
            print(escape_control_characters(line))
    return 0
