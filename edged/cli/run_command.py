"""`edged run` runs the daemon."""

import argparse
from pathlib import Path

from edged.cli.daemon_options import add_broker_options, add_home_assistant_options, settings_from


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "homes", nargs="+", type=Path, metavar="HOME", help="a home file, or a directory of them"
    )
    add_broker_options(parser)
    add_home_assistant_options(parser)
    add = parser.add_argument_group("daemon").add_argument
    add("--state-dir", metavar="DIR", help="where it stores its state (under ~/.local/state/edged)")
    add("--prefix", metavar="TOPIC", help="the start of its topics, one per daemon (edged)")
    add("--client-id", metavar="ID", help="the MQTT client id (derived from prefix and state dir)")
    add("--keepalive", metavar="SECONDS", help="how often an idle connection is checked (5)")
    add("--max-packet-size", metavar="BYTES", help="the broker's limit, if it does not announce it")
    add("--history-mb", metavar="MB", help="old history is dropped at this store size (256)")
    add("--discovery-prefix", metavar="TOPIC", help="Home Assistant's; '' is off (homeassistant)")
    add("--metrics-port", metavar="PORT", help="serve Prometheus metrics here (off)")
    add("--metrics-host", metavar="HOST", help="on this address (127.0.0.1)")
    add("--heartbeat-url", metavar="URL", help="requested each minute while it can alert (off)")
    add("--heartbeat-url-file", metavar="FILE", help="holds that URL, to keep it from other users")
    add("--log-level", metavar="LEVEL", help="debug, info, warning or error (info)")
    add("--log-format", metavar="FORMAT", help="console or json (auto: json under journald)")


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)

    from edged.daemon.service import run_daemon

    run_daemon(args.homes, settings)
    return 0
