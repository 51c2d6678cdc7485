"""The Set-up screen: finding devices, creating the home file and adding recipients."""

import asyncio
import copy
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from edged.config.kinds import KINDS
from edged.config.load import parse_home
from edged.config.schema import Home
from edged.daemon.home_assistant.discovery import add_phone_recipients, discover_entities
from edged.errors import InputError
from edged.interop.devices.device import PANEL
from edged.interop.devices.inventory import DeviceCollector, DeviceInventory
from edged.interop.files import write_home
from edged.interop.generated_home import GeneratedHome
from edged.interop.generator.device_overrides import apply_options
from edged.interop.generator.home import generate_home
from edged.interop.generator.selection import get_source_name, match_existing_sensors
from edged.interop.generator.sensor_keys import get_placement
from edged.interop.home_editor import Draft
from edged.interop.text import slugify
from edged.mqtt.listener import receive_messages
from edged.notify.urls import PUBLIC_NTFY_SERVER, generate_ntfy_url
from edged.web.console import (
    get_console,
    get_home_name,
    read_form,
    redirect_page,
    render,
    render_home_page,
    render_job,
    render_toast,
)
from edged.web.jobs import Job
from edged.web.wording import describe_error

DISCOVERY_SECONDS = 3.0
DEVICES_TEMPLATE = "devices.html"
_TOPIC_PATTERN = re.compile(r"edged-[0-9a-f]{24}")


async def show_new_home(request: Request) -> Response:
    return render(request, "discover.html")


async def show_discovery(request: Request) -> Response:
    return await render_home_page(request, "discover.html")


async def show_setup(request: Request) -> Response:
    console, name = get_console(request), get_home_name(request)
    home, error, path = None, None, await console.get_home_path(name)
    try:
        home = await console.load_home(name)
    except (InputError, OSError) as load_error:
        error = describe_error(load_error)
    drill = next((e for e in console.timeline.list_entries(name) if e.type == "drill"), None)
    details = await asyncio.to_thread(console.timeline.read_details, name, drill) if drill else None
    return await render_home_page(
        request, "setup.html", home=home, error=error, path=path, drill=drill, details=details
    )


async def find_devices(request: Request) -> Response:
    console = get_console(request)
    name = get_home_name(request) if "home" in request.path_params else ""
    existing = await console.load_home(name) if name else None
    settings = console.options.settings
    daemon_broker = console.link.daemon["broker"] if console.link.daemon else ""
    if daemon_broker.startswith("mqtt") and not settings.has_broker:
        settings = settings.model_copy(update={"broker": daemon_broker})
    collector = DeviceCollector(settings.discovery_prefix or "homeassistant")

    def listen_to_broker() -> DeviceInventory:
        subscribe = partial(receive_messages, settings.build_endpoint())
        collector.collect_announcements(subscribe, DISCOVERY_SECONDS)
        return collector.build_inventory()

    def collect_devices(_job: Job) -> dict[str, Any]:
        phone_services: list[str] = []
        if settings.home_assistant:
            inventory, phone_services = discover_entities(settings, existing, listen_to_broker)
        else:
            inventory = listen_to_broker()
        # The generator decides which devices it would leave out, and why.
        selected = copy.deepcopy(inventory)
        generate_home(selected, existing=existing)
        known = match_existing_sensors(inventory, existing) if existing else {}
        return {
            "home_name": name,
            "inventory": inventory,
            "devices": [
                (device, get_placement(device))
                for device in inventory.devices
                if device.kind != PANEL and device.name not in known
            ],
            "panels": {get_source_name(d): d.label for d in inventory.devices if d.kind == PANEL},
            "phone_services": [] if existing else phone_services,
            "reasons": {item.label: item.reason for item in selected.skipped},
            "kinds": [kind for kind, traits in KINDS.items() if not traits.is_rule],
            "warnings": collector.warnings,
        }

    source = "Home Assistant" if settings.home_assistant else settings.address
    job = Job(f"Listening to {source}", DEVICES_TEMPLATE)
    return render_job(request, console.jobs.start(job, collect_devices))


def _generate_from_form(
    result: Mapping[str, Any], form: Mapping[str, str], existing: Home | None
) -> GeneratedHome:
    inventory: DeviceInventory = copy.deepcopy(result["inventory"])
    devices = {device.name: device for device in inventory.devices}
    kinds, skips = [], []
    for listed, placement in result["devices"]:
        device, name = devices[listed.name], listed.name
        device.room = form.get(f"room.{name}", "").strip() or None
        if placement in ("door", "interior") and device.kind == "contact":
            device.is_exterior = f"outer.{name}" in form
        kind = form.get(f"kind.{name}", device.kind)
        if f"use.{name}" not in form:
            # One that the generator leaves out must not be recorded as ignored on purpose.
            skips += [] if name in result["reasons"] else [name]
        elif kind != device.kind or (name in result["reasons"] and kind in KINDS):
            kinds.append(f"{name}={kind}")
    excluded = apply_options(inventory, (), kinds, (), skips, form.get("panel"))
    pets = None if existing else "pets" in form
    generated = generate_home(inventory, pets=pets, existing=existing, excluded=excluded)
    if not generated.sensors:
        raise InputError("no usable sensor is selected; select one, and say what it senses")
    if result["phone_services"] and "phones" in form:
        add_phone_recipients(generated, result["phone_services"])
    return generated


async def create_home(request: Request) -> Response:
    console, form = get_console(request), await read_form(request)
    result = console.jobs.get_result(form.get("job", ""), DEVICES_TEMPLATE)
    name = slugify(form.get("name", ""), "home")
    path = (console.options.config_dir or Path.cwd()) / f"{name}.yaml"
    if path.exists() or (console.link.daemon and name in await console.link.get_summaries()):
        raise InputError(f"there is already a home named {name}; choose another name")
    text = (await asyncio.to_thread(_generate_from_form, result, form, None)).to_yaml()
    await asyncio.to_thread(parse_home, text, name)
    await asyncio.to_thread(write_home, path, text)
    console.set_home_path(name, path)
    await console.reload_daemon(path)
    return redirect_page(f"{console.options.path_prefix}/homes/{name}/setup")


async def add_devices(request: Request) -> Response:
    console, name, form = get_console(request), get_home_name(request), await read_form(request)
    result = console.jobs.get_result(form.get("job", ""), DEVICES_TEMPLATE)
    await console.require_editable(name)
    editor = await console.open_editor(name)

    def save_devices() -> None:
        generated = _generate_from_form(result, form, editor.parse(editor.text))
        text = generated.insert_into_yaml(editor.text)
        editor.save(Draft(text, editor.parse(text)))

    await asyncio.to_thread(save_devices)
    await console.reload_daemon(editor.path)
    return redirect_page(f"{console.options.path_prefix}/homes/{name}/sensors")


async def show_recipient_form(request: Request) -> Response:
    return render(request, "recipient_sheet.html", ntfy_server=PUBLIC_NTFY_SERVER)


def _read_recipient_url(form: Mapping[str, str]) -> str:
    """The browser generates an ntfy topic, so that the server never has to send one."""
    from edged.notify.apprise_sender import Destination  # Apprise needs 28 MiB

    url = form.get("url", "").strip()
    if form.get("service") == "ntfy":
        if not _TOPIC_PATTERN.fullmatch(topic := form.get("topic", "")):
            raise InputError("the ntfy topic is not a generated one; reopen the form")
        url, _ = generate_ntfy_url(form.get("server", "").strip(), topic)
    if not url.isprintable():
        raise InputError("the URL must be one line of printable text")
    Destination(url)  # raises InputError
    return url


async def add_recipient(request: Request) -> Response:
    console, name, form = get_console(request), get_home_name(request), await read_form(request)
    if not (display_name := " ".join(form.get("name", "").split())):
        raise InputError("give the recipient a name")
    url = await asyncio.to_thread(_read_recipient_url, form)
    await console.require_editable(name)
    editor = await console.open_editor(name)
    await asyncio.to_thread(editor.add_recipient, display_name, url, form.get("after", ""))
    return render_toast(request, await console.reload_daemon(editor.path))
