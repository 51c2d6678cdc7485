"""`edged init` generates a home file from the devices on the broker and in Home Assistant."""

import argparse
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from edged.cli.daemon_options import add_broker_options, add_home_assistant_options, settings_from
from edged.errors import InputError

if TYPE_CHECKING:
    from edged.daemon.settings import Settings
    from edged.interop.devices.inventory import DeviceInventory
    from edged.interop.generated_home import GeneratedHome


class SkippedDeviceJson(TypedDict):
    device: str
    reason: str
    possible_detector: bool


class InitResultJson(TypedDict):
    """The output of `--json`. Its keys are a public interface."""

    out: str | None
    sensors: dict[str, dict[str, Any]]
    alerts: list[str]
    recipients: dict[str, dict[str, Any]]
    skipped: list[SkippedDeviceJson]
    notes: list[str]


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, metavar="HOME", help="the new file (home.yaml)")
    add_mode = parser.add_mutually_exclusive_group().add_argument
    add_mode("--add-to", type=Path, metavar="HOME", help="write it plus new devices to HOME.new")
    add_mode("--upgrade", type=Path, metavar="HOME", help="write its preset form to HOME.new")
    add("--seconds", type=float, default=3, help="how long to listen (3)")
    add("--discovery-prefix", metavar="TOPIC", help="of Home Assistant discovery (homeassistant)")
    add("--pets", action=argparse.BooleanOptionalAction, help="something moves while you are out")
    add("--panel", metavar="TOPIC", help="the alarm panel's topic or entity")
    add("--room", action="append", default=[], metavar="NAME=ROOM", help="where a device is")
    add("--kind", action="append", default=[], metavar="NAME=KIND", help="what a device senses")
    add("--outer", action="append", default=[], metavar="NAME", help="a door that leads outside")
    add("--skip", action="append", default=[], metavar="NAME", help="leave a device out")
    add(
        "--ntfy",
        nargs="?",
        const="https://ntfy.sh",
        metavar="SERVER",
        help="send alerts to your phone through a new random topic (off; SERVER: https://ntfy.sh)",
    )
    add("-y", "--yes", action="store_true", help="ask nothing, and take the defaults")
    add("--json", action="store_true", help="print the result as JSON, and ask nothing")
    add_broker_options(parser)
    add_home_assistant_options(parser)


def run(args: argparse.Namespace) -> int:
    from edged.cli import init_recipient
    from edged.config.load import load_home
    from edged.interop.files import read_text, refuse_to_overwrite, validate_home_text, write_home
    from edged.interop.generator import device_overrides
    from edged.interop.generator.home import generate_home
    from edged.interop.generator.selection import match_existing_sensors

    if not 0 < args.seconds <= 3600:
        raise InputError(f"--seconds: must be above 0 and at most 3600, got {args.seconds:g}")
    # Not .yaml, or a daemon that serves the directory would load the same home twice.
    input_path = args.add_to or args.upgrade
    args.out = args.out or Path(f"{input_path}.new" if input_path else "home.yaml")
    refuse_to_overwrite(args.out)
    if args.upgrade:
        if args.ntfy:
            raise InputError("--ntfy: upgrade first, and then use it with --add-to")
        from edged.cli.init_upgrade import run_upgrade

        return run_upgrade(args, partial(_discover_devices, settings_from(args), args.seconds))
    existing = load_home(args.add_to) if args.add_to else None
    if args.ntfy and existing and init_recipient.RECIPIENT_NAME in existing.recipients:
        raise InputError(f"--ntfy: {args.add_to} already has the recipient owner")
    phone = init_recipient.plan_phone_setup(args.ntfy, args.out) if args.ntfy else None
    settings, phone_services = settings_from(args), list[str]()
    if settings.home_assistant:
        from edged.daemon.home_assistant import discovery

        discover_devices = partial(_discover_devices, settings, args.seconds)
        inventory, phone_services = discovery.discover_entities(
            settings, existing, discover_devices
        )
    else:
        inventory = _discover_devices(settings, args.seconds)

    excluded = device_overrides.apply_options(
        inventory,
        args.room,
        args.kind,
        args.outer,
        args.skip,
        args.panel,
        bool(settings.home_assistant),
    )
    if sys.stdin.isatty() and not (args.yes or args.json):
        existing_names = match_existing_sensors(inventory, existing) if existing else {}
        device_overrides.ask_questions(
            inventory, _prompt_user, existing_names, is_panel_selected=bool(args.panel)
        )
        if args.pets is None and not (existing and "pets" in existing.model_fields_set):
            args.pets = device_overrides.ask_about_pets(inventory, _prompt_user)
        if not (phone or existing or phone_services) and (
            server := init_recipient.ask_for_ntfy_server(_prompt_user)
        ):
            phone = init_recipient.plan_phone_setup(server, args.out)
    generated_home = generate_home(inventory, pets=args.pets, existing=existing, excluded=excluded)
    if not (generated_home.sensors or existing):
        _warn_of_possible_detectors(inventory)
        message = _NO_ENTITIES_MESSAGE if settings.home_assistant else _NO_SENSORS_MESSAGE
        raise InputError("\n".join([*_format_skipped_devices(inventory), message]))

    if phone:
        generated_home.recipients[init_recipient.RECIPIENT_NAME] = phone.build_entry()
    elif phone_services and not existing:
        discovery.add_phone_recipients(generated_home, phone_services)
    if not generated_home.is_empty:
        if existing and "home" not in _read_top_level_keys(args.add_to):
            # Otherwise the name of the new file would change the home's topics.
            generated_home.settings["home"] = existing.name
        text = (
            generated_home.insert_into_yaml(read_text(args.add_to))
            if existing
            else generated_home.to_yaml()
        )
        validate_home_text(text, str(args.out))
        write_home(args.out, text)
        if phone:
            init_recipient.write_url_file(phone)
    (_print_json if args.json else _print_summary)(args, generated_home, inventory)
    if not args.json and (phone or not (existing or phone_services)):
        print(f"\n{init_recipient.format_instructions(phone, args.out)}")
    _warn_of_possible_detectors(inventory)
    return 0


_NO_SENSORS_MESSAGE = (
    "Found no sensor, so nothing was written. Turn on Home Assistant discovery in your bridge and "
    "have it retained (in Z-Wave JS UI, Retain Discovery), or restart the bridge while "
    "`edged init --seconds 120` listens. Check that this user may read its topics, or write a "
    "home manually; see docs/devices.md."
)
_NO_ENTITIES_MESSAGE = (
    "Found no sensor, so nothing was written. In Home Assistant, give each binary sensor its class "
    "under Show as, or set it with --kind NAME=KIND; see docs/home-assistant.md."
)


def _read_top_level_keys(path: Path) -> list[str]:
    from edged.config.yaml_document import read_document

    return list(read_document(path.read_bytes()).data)


def _discover_devices(settings: "Settings", seconds: float) -> "DeviceInventory":
    from edged.interop.devices.inventory import DeviceCollector
    from edged.mqtt.listener import receive_messages

    collector = DeviceCollector(settings.discovery_prefix or "homeassistant")
    with _show_progress(f"Listening to {settings.address}", seconds):
        collector.collect_announcements(
            partial(receive_messages, settings.build_endpoint()), seconds
        )
    for warning in collector.warnings:
        print(warning, file=sys.stderr)
    return collector.build_inventory()


@contextmanager
def _show_progress(description: str, seconds: float) -> Iterator[None]:
    if not sys.stderr.isatty():
        print(f"{description} for {seconds:g} s", file=sys.stderr)
        yield
        return
    from tqdm import tqdm

    done = threading.Event()
    with tqdm(
        desc=description, total=seconds, bar_format="{desc} {bar} {remaining}", leave=False
    ) as bar:

        def update_progress() -> None:
            while not done.wait(0.1):
                bar.update(min(0.1, seconds - bar.n))

        progress_thread = threading.Thread(target=update_progress)
        progress_thread.start()
        try:
            yield
        finally:
            done.set()
            progress_thread.join()


def _prompt_user(question: str) -> str:
    try:
        return input(question)
    except EOFError:
        return "-"


def _format_skipped_devices(inventory: "DeviceInventory") -> list[str]:
    from edged.interop.text import replace_unprintable

    by_reason = defaultdict(list)
    for item in inventory.skipped:
        if not item.is_possible_detector:
            by_reason[item.reason].append(item.label)
    return [
        replace_unprintable(f"Skipped {', '.join(labels)}: {reason}.")
        for reason, labels in by_reason.items()
    ]


def _warn_of_possible_detectors(inventory: "DeviceInventory") -> None:
    from edged.interop.text import replace_unprintable

    if items := [item for item in inventory.skipped if item.is_possible_detector]:
        sys.stdout.flush()
        print(
            "\nWARNING: these devices look like detectors, and edged will NOT alert on them:",
            *(replace_unprintable(f"  {item.label}: {item.reason}.") for item in items),
            sep="\n",
            file=sys.stderr,
        )


def _print_summary(
    args: argparse.Namespace, generated_home: "GeneratedHome", inventory: "DeviceInventory"
) -> None:
    from edged.interop.text import replace_unprintable

    width = max(map(len, generated_home.sensors), default=0)
    for name, entry in generated_home.sensors.items():
        if source := entry.keys.get("topic") or entry.keys.get("entity"):
            kind = entry.keys.get("kind", "thermometer")
            if placement := entry.keys.get("placement"):
                kind = f"{kind}, {placement}"
            print(replace_unprintable(f"  {name:{width}}  {kind:23}  {source}"))
        else:
            print(f"  {name:{width}}  now counts as evidence")
    print("", *_format_skipped_devices(inventory), *generated_home.notes, sep="\n")
    if generated_home.is_empty:
        print(f"\nFound nothing to add to {args.add_to}, so nothing was written.")
        return
    print(
        f"\nWrote {args.out}. New or changed alerts: {', '.join(generated_home.alerts) or 'none'}."
    )
    if args.add_to:
        print(f"Next: edged check {args.out}, then move it over {args.add_to}")
    else:
        broker = f" --broker {args.broker}" if args.broker else ""
        if args.home_assistant:
            broker += " --home-assistant URL --home-assistant-token-file FILE"
        print(f"Next: edged check {args.out}, then edged run {args.out}{broker}")


def _print_json(
    args: argparse.Namespace, generated_home: "GeneratedHome", inventory: "DeviceInventory"
) -> None:
    from pydantic_core import to_json

    result: InitResultJson = {
        "out": None if generated_home.is_empty else str(args.out),
        "sensors": {name: entry.keys for name, entry in generated_home.sensors.items()},
        "alerts": list(generated_home.alerts),
        "recipients": {name: entry.keys for name, entry in generated_home.recipients.items()},
        "skipped": [
            {
                "device": item.label,
                "reason": item.reason,
                "possible_detector": item.is_possible_detector,
            }
            for item in inventory.skipped
        ],
        "notes": generated_home.notes,
    }
    print(to_json(result).decode())
