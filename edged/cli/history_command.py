"""`edged history` exports what the daemon received and sent, in `edged replay`'s format."""

import argparse
import json
import math
from datetime import UTC, datetime

from edged.cli.daemon_options import add_home, add_state_dir


def configure(parser: argparse.ArgumentParser) -> None:
    add_home(parser)
    add = parser.add_argument
    add("--since", metavar="TIME", help="ISO 8601, or how long ago, such as 2h")
    add("--until", metavar="TIME", help="the same formats as --since")
    add("--alerts", action="store_true", help="only the alerts, one readable line each")
    add("--json", action="store_true", help="with --alerts, JSON Lines like the rest")
    add_state_dir(parser)


def run(args: argparse.Namespace) -> int:
    from edged.daemon.client import open_history
    from edged.daemon.schemas import HistoryLine

    since = _parse_time_option(args.since) if args.since else -math.inf
    until = _parse_time_option(args.until) if args.until else math.inf
    history = open_history(args.state_dir)
    messages = history.read_messages(
        history.resolve_home_name(args.home), include_inputs=not args.alerts, include_alerts=True
    )
    for time, topic, payload, retained in messages:
        if not since <= time <= until:
            continue
        timestamp = datetime.fromtimestamp(time, UTC)
        if args.alerts and not args.json:
            alert = json.loads(payload)
            print(
                f"{timestamp.astimezone():%Y-%m-%d %H:%M:%S}  {alert['reason']:12}",
                alert["summary"],
            )
        else:
            text = payload.decode(errors="replace")
            line = HistoryLine(
                tst=timestamp.isoformat(), topic=topic, payload=text, retain=int(retained)
            )
            print(json.dumps(line))
    return 0


def _parse_time_option(text: str) -> float:
    from edged.config.values import parse_duration
    from edged.engine.times import parse_time

    if text.strip()[:4].isdigit() and "-" in text:
        return parse_time(text)
    return datetime.now(UTC).timestamp() - parse_duration(text.removesuffix(" ago"))
