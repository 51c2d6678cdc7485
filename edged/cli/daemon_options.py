"""Options shared by the commands that connect to a broker or to the daemon."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from edged.errors import InputError

if TYPE_CHECKING:
    from edged.daemon.schemas import Action, Command, CommandResult
    from edged.daemon.settings import Settings


def add_broker_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "broker", "Each option is also a variable: --ca-file is EDGED_CA_FILE."
    )
    add = group.add_argument
    add("--broker", metavar="URL", help="mqtt://HOST:PORT, or mqtts:// for TLS (127.0.0.1:1883)")
    add("--username", metavar="NAME", help="the user name at the broker")
    add("--password-file", metavar="FILE", help="holds the password; or set EDGED_PASSWORD")
    add("--password", dest="exposed_password", help=argparse.SUPPRESS)
    add("--ca-file", metavar="FILE", help="who signs the broker's certificate (the system's CAs)")
    add("--cert-file", metavar="FILE", help="a client certificate")
    add("--key-file", metavar="FILE", help="its private key, unless it is in the same file")
    add("--protocol", choices=["auto", "5", "3.1.1"], help="MQTT version (auto: 5, else 3.1.1)")
    add("--settings", metavar="FILE", help="a file of EDGED_NAME=value lines")


def add_home_assistant_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("Home Assistant").add_argument
    add("--home-assistant", metavar="URL", help="its address, such as http://HOST:8123")
    add(
        "--home-assistant-token-file",
        metavar="FILE",
        help="holds a long-lived access token; or set EDGED_HOME_ASSISTANT_TOKEN",
    )
    add("--home-assistant-token", dest="exposed_token", help=argparse.SUPPRESS)
    add("--home-assistant-ca-file", metavar="FILE", help="who signs its certificate, for https://")


def settings_from(args: argparse.Namespace) -> "Settings":
    from edged.daemon.settings import Settings, load_settings

    if getattr(args, "exposed_password", None) is not None:
        raise InputError(
            "anyone can read a password on the command line; use --password-file or EDGED_PASSWORD"
        )
    if getattr(args, "exposed_token", None) is not None:
        raise InputError(
            "anyone can read a token on the command line; use --home-assistant-token-file or "
            "EDGED_HOME_ASSISTANT_TOKEN"
        )
    file = getattr(args, "settings", None) or os.environ.get("EDGED_SETTINGS")
    values = {name: getattr(args, name, None) for name in Settings.model_fields}
    options = {name: value for name, value in values.items() if value is not None}
    if "password_file" in options:
        options["password"] = None  # an option overrides EDGED_PASSWORD
    return load_settings(Path(file) if file else None, **options)


def add_state_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--state-dir", type=Path, metavar="DIR", help="the daemon's (default: find the daemon)"
    )


def add_home(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--home", metavar="NAME", help="which home, if the daemon serves several")


def add_alert_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("alert", metavar="ALERT", help="its name in the home file, or HOME/ALERT")
    add_command_options(parser)


def add_command_options(parser: argparse.ArgumentParser) -> None:
    add_home(parser)
    add_state_dir(parser)
    parser.add_argument("--json", action="store_true", help="print the reply as JSON")


def send_alert_command(
    args: argparse.Namespace, action: "Action", duration: str | None = None
) -> int:
    home, _, alert = args.alert.rpartition("/")
    command: Command = {"action": action, "alert": alert}
    if duration is not None:
        command["for"] = duration
    return send_command_and_print_reply(args, home, command)


def send_command_and_print_reply(args: argparse.Namespace, home: str, command: "Command") -> int:
    from pydantic_core import to_json

    from edged.daemon.client import send_command

    reply = send_command(args.state_dir, home or args.home, command)
    result: CommandResult = {**command, "reply": reply}
    print(to_json(result).decode() if args.json else reply)
    return 0
