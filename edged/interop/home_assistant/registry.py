"""Reads Home Assistant's entities, with the device and the area of each."""

from typing import Any, NamedTuple

from edged.interop.home_assistant.client import Client, Json

MOBILE_APP_PREFIX = "notify.mobile_app_"


class RegisteredEntity(NamedTuple):
    """The registry has no device class or unit; they are among the state's `attributes`."""

    entity: str
    attributes: dict[str, Any]
    entry: Json  # in the entity registry, or empty
    device: Json  # in the device registry, or empty
    area: str | None

    @property
    def domain(self) -> str:
        return self.entity.partition(".")[0]

    @property
    def platform(self) -> str | None:
        return self.entry.get("platform")

    @property
    def device_name(self) -> str | None:
        return self.device.get("name_by_user") or self.device.get("name")

    @property
    def label(self) -> str:
        return str(self.attributes.get("friendly_name") or self.entity.partition(".")[2])


class Registry(NamedTuple):
    entities: list[RegisteredEntity]
    phone_services: list[str]  # those of the companion app


async def fetch_registry(client: Client) -> Registry:
    async def fetch_entries(registry: str, key: str) -> dict[str | None, Json]:
        return {e[key]: e for e in await client.request(f"config/{registry}_registry/list")}

    entries = await fetch_entries("entity", "entity_id")
    devices = await fetch_entries("device", "id")
    areas = await fetch_entries("area", "area_id")
    entities = []
    for state in await client.request("get_states"):
        entry = entries.get(state["entity_id"], {})
        device = devices.get(entry.get("device_id"), {})
        parent = devices.get(device.get("parent_device_id"), {})
        area_id = entry.get("area_id") or device.get("area_id") or parent.get("area_id")
        area = areas.get(area_id, {}).get("name")
        entities.append(
            RegisteredEntity(state["entity_id"], state["attributes"], entry, device, area)
        )
    services = (
        f"notify.{name}" for name in (await client.request("get_services")).get("notify", ())
    )
    return Registry(entities, sorted(s for s in services if s.startswith(MOBILE_APP_PREFIX)))
