"""Runs inside Home Assistant as the integration `bench`: devices, a valve and two access tokens."""

from datetime import timedelta
from pathlib import Path

from homeassistant.components.valve import DATA_COMPONENT, ValveEntity, ValveEntityFeature
from homeassistant.helpers import area_registry, device_registry, entity_registry

DOMAIN = "bench"
# The name and the area of each device, and the domain, class and state of each of its entities.
DEVICES = {
    ("Ceiling alarm", "Hall"): [("binary_sensor", "smoke", "off"), ("sensor", "battery", "90")],
    ("Sink sensor", "Kitchen"): [("binary_sensor", "moisture", "off")],
    ("Front door", "Hall"): [("binary_sensor", "door", "off"), ("binary_sensor", "tamper", "off")],
}


class Valve(ValveEntity):
    _attr_name = "Mains"
    _attr_is_closed = _attr_reports_position = _attr_should_poll = False
    _attr_supported_features = ValveEntityFeature.OPEN | ValveEntityFeature.CLOSE

    async def async_open_valve(self):
        self._attr_is_closed = False
        self.async_write_ha_state()

    async def async_close_valve(self):
        self._attr_is_closed = True
        self.async_write_ha_state()


async def async_setup(hass, _config):
    async def set_state(call):
        entity, state = call.data["entity"], call.data["state"]
        old = hass.states.get(entity)
        attributes = {**(old.attributes if old else {}), **call.data.get("attributes", {})}
        if state is None:
            hass.states.async_remove(entity)
        else:
            hass.states.async_set(entity, state, attributes)

    hass.services.async_register(DOMAIN, "set_state", set_state)
    await hass.data[DATA_COMPONENT].async_add_entities([Valve()])
    for name, group in (("admin", "system-admin"), ("user", "system-users")):
        path = Path(hass.config.path(f"{name}.token"))
        if not path.exists():
            user = await hass.auth.async_create_user(name, group_ids=[group])
            refresh_token = await hass.auth.async_create_refresh_token(
                user,
                client_name=name,
                token_type="long_lived_access_token",
                access_token_expiration=timedelta(days=1),
            )
            token = hass.auth.async_create_access_token(refresh_token)
            await hass.async_add_executor_job(path.write_text, token)
    return True


async def async_setup_entry(hass, entry):
    devices, entities = device_registry.async_get(hass), entity_registry.async_get(hass)
    for (name, area), members in DEVICES.items():
        device = devices.async_get_or_create(
            config_entry_id=entry.entry_id, identifiers={(DOMAIN, name)}, name=name
        )
        area_id = area_registry.async_get(hass).async_get_or_create(area).id
        devices.async_update_device(device.id, area_id=area_id)
        for domain, device_class, state in members:
            label = f"{name} {device_class}"
            registered = entities.async_get_or_create(
                domain,
                DOMAIN,
                label,
                config_entry=entry,
                device_id=device.id,
                suggested_object_id=label,
            )
            attributes = {"device_class": device_class, "friendly_name": label}
            hass.states.async_set(registered.entity_id, state, attributes)
    return True
