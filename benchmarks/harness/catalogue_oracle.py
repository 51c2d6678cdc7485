"""What each catalogue entry is, and what it publishes, worked out without edged's classifier.

The classifier reads property names and Z-Wave codes. This module reads the English descriptions,
and takes payloads from the package's own converters wherever they run without a device.
"""

import re

# By kind: the pattern of a device's description, and that of an expose's description.
PATTERNS = {
    "smoke": (r"smoke", r"detected smoke|smoke (alarm|sensor) stat|smoke state"),
    "co": (r"\bCO\b|monoxide", r"monoxide|\bCO\b"),
    "gas": (r"\bgas\b.*(sensor|detector|alarm)", r"detected.* gas|gas (sensor|alarm) stat"),
    "heat": (r"heat alarm", r"detected high temperature"),
    "water": (r"\b(water|flood)\b.*(leak|sensor|detector)|leak", r"water leak|water detected"),
    "contact": (
        r"\b(door|window|contact|opening|close)\b.*sensor|window alarm|garage door",
        r"contact is|is opened or closed|door/window state",
    ),
    "motion": (r"motion|\bPIR\b|occupancy|presence", r"detected (occupancy|presence)"),
}
NOT_GUARD_PATTERN = r"valve|thermostat|radiator|heater|fan coil|\bfob\b|arrival|keypad|water level"
# Model-labelled corrections: descriptions that match a kind's pattern and are no such detector.
NOT_DETECTOR_PATTERNS = {
    "gas": r"pressure|monoxide sensor$",
    "water": r"gas leak|pressure|energy|63a|valve|rain|level|soil|light|irrigation|flow|quality",
    "contact": NOT_GUARD_PATTERN + r"|dry contact|sleeping|rainwater",
    "motion": NOT_GUARD_PATTERN + r"|\bbed\b",
}
IDLE_VALUES = ("normal", "none", "closed", "clear", "absence")
SIDE_PROPERTY_PATTERN = r"tamper|batt|test|fault|trouble|report|status$(?<!alarm_status)"

# By kind: the pattern of the label of a Z-Wave notification's state or event.
ZWAVE_PATTERNS = {
    "smoke": r"Smoke detected",
    "co": r"Carbon monoxide detected",
    "gas": r"gas detected",
    "heat": r"Overheat detected|Rapid temperature rise",
    "water": r"Water leak detected",
    "contact": r"Window/door is open",
    "motion": r"Motion detection",
    "glass": r"Glass breakage",
}


def matches(pattern, text):
    return bool(re.search(pattern, text or "", re.IGNORECASE))


def list_states(definition):
    return [
        expose
        for expose in definition["exposes"]
        if expose.get("access", 0) & 1 and not expose.get("category") and "property" in expose
        if expose["type"] in ("binary", "enum") or expose.get("unit") == "ppm"
    ]


def is_not_guard(definition):
    return matches(NOT_GUARD_PATTERN, definition["description"])


def get_expected_kinds(definition):
    kinds, description = [], definition["description"]
    for kind, (device_pattern, expose_pattern) in PATTERNS.items():
        is_excluded = matches(NOT_DETECTOR_PATTERNS.get(kind, r"$^"), description)
        is_exposed = any(
            expose["type"] == "binary" and matches(expose_pattern, expose.get("description"))
            for expose in list_states(definition)
        )
        if kind in ("contact", "motion") and is_excluded:
            continue
        if is_exposed or (matches(device_pattern, description) and not is_excluded):
            kinds.append(kind)
    return kinds


def build_payloads(definition, kinds):
    """Return the source, the idle payload and each alarm payload of a device of `kinds`."""
    # A device of several kinds may use its zone for only one of them.
    if len(kinds) == 1 and (payloads := select_converted_payloads(definition, kinds[0])):
        return "converter", *payloads
    idle, alarm = {}, {}
    for expose in list_states(definition):
        if not matches(SIDE_PROPERTY_PATTERN, expose["property"]) or "motion" in expose["property"]:
            idle[expose["property"]], alarm[expose["property"]] = get_values(expose)
    return "exposes", idle, [alarm]


def select_converted_payloads(definition, kind):
    """Return the idle payload and the alarm payloads that the converters gave, if any."""
    descriptions = {
        expose["property"]: expose.get("description")
        for expose in list_states(definition)
        if expose["type"] == "binary" and not expose["access"] & 2
    }

    def list_changes(idle, state):
        return [text for key, text in descriptions.items() if state.get(key) != idle.get(key)]

    idle, occupied = definition["occupancy_states"]
    if kind == "motion" and list_changes(idle, occupied):
        return idle, [occupied]
    idle, first, second = definition["zone_states"]
    if idle.get("contact") is False:  # the definition says that this model inverts the bit
        return first, [idle]
    alarms = [first] if list_changes(idle, first) else []
    # Many models use the second bit for a test, a mute or another sensor.
    if any(matches(f"{PATTERNS[kind][1]}|IAS Zone", text) for text in list_changes(idle, second)):
        alarms.append(second)
    return (idle, alarms) if alarms else None


def get_values(expose):
    """Return the idle value and the alarm value of `expose`."""
    if expose["type"] == "numeric":
        return 0, 300
    if expose["type"] == "enum":
        values = expose["values"] or [None]
        idle = next((value for value in values if str(value).lower() in IDLE_VALUES), values[0])
        return idle, next((value for value in values if value != idle), idle)
    if matches(r"closed \(= true\)|opened or closed", expose.get("description")):
        return True, False
    return expose["value_off"], expose["value_on"]


def get_zwave_kind(label):
    return next((kind for kind, pattern in ZWAVE_PATTERNS.items() if matches(pattern, label)), None)
