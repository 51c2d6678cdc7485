"""Finds sensors and phones in Home Assistant, for `edged init` and the web console."""

from collections.abc import Callable, Iterable

from edged.config.schema import Home
from edged.daemon.settings import Settings
from edged.interop.devices.inventory import DeviceInventory
from edged.interop.generated_home import CommentedEntry, GeneratedHome
from edged.interop.home_assistant.client import run_with_client
from edged.interop.home_assistant.inventory import add_entities
from edged.interop.home_assistant.registry import MOBILE_APP_PREFIX, fetch_registry


def discover_entities(
    settings: Settings, existing: Home | None, discover_devices: Callable[[], DeviceInventory]
) -> tuple[DeviceInventory, list[str]]:
    """Return the devices, and the services of the phones that have the companion app.

    `discover_devices` listens to the broker. It is called only if one is set or `existing` uses it.
    """
    endpoint = settings.build_home_assistant_endpoint()
    assert endpoint
    registry = run_with_client(endpoint, fetch_registry)
    sources = [*existing.context.values(), *existing.sensors.values()] if existing else []
    uses_broker = settings.has_broker or any(s.topic and not s.entity for s in sources)
    inventory = discover_devices() if uses_broker else DeviceInventory([], [])
    used_entities = {source.entity for source in sources if source.entity}
    return add_entities(inventory, registry.entities, used_entities), registry.phone_services


def add_phone_recipients(home: GeneratedHome, services: Iterable[str]) -> None:
    for service in services:
        name = service.removeprefix(MOBILE_APP_PREFIX)[:100]
        home.recipients[name] = CommentedEntry({"service": service})
    home.notes.append(
        f"Alerts go to Home Assistant's app on: {', '.join(home.recipients)}. They cannot arrive "
        "while Home Assistant is down, so add a second route; see docs/notifications.md."
    )
