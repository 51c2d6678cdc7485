"""Infers a device's location from English, German, French and Dutch words in its name."""

from edged.config.preset.locations import contains_phrase
from edged.interop.devices.device import Device

_APPLIANCES = (
    "oven, stove, hob, grill, bbq, smoker, fridge, freezer, washer, washing machine, dryer, "
    "dishwasher, kettle, coffee, boiler, furnace, heater, radiator, trv, heat pump, hot water, "
    "tank, pipe, flow, return, sauna, fireplace, chimney, flue, solar, inverter, battery, cpu, "
    "gpu, chip, internal, plug, relay, printer, nozzle, filament, server, car, greenhouse, ofen, "
    "backofen, heizung, vorlauf, rucklauf, warmwasser, kuhlschrank, waschmaschine, trockner, "
    "chaudiere, frigo, ketel, koelkast, wasmachine"
)
_FIRE_ALARMS = (
    "heat alarm, heat detector, heat sensor, fire, smoke, hitzemelder, warmemelder, rauchmelder, "
    "detecteur, hittemelder, rookmelder"
)


def is_on_appliance(device: Device) -> bool:
    return contains_phrase(f"{device.label} {device.room or ''}", _APPLIANCES)


def is_fire_alarm_label(label: str) -> bool:
    return contains_phrase(label, _FIRE_ALARMS)
