"""Turns a household's days into MQTT messages, and into the alarms of a plain panel."""

import json
from datetime import UTC, datetime
from math import inf
from typing import NamedTuple

from edged.engine.messages import Message
from tests.support.household import daily_life
from tests.support.household.emergencies import FIRE, GAS, INTRUSION, LEAK, Emergency, add_emergency
from tests.support.household.stimuli import DAY, HOUR, Stimuli
from tests.support.scenarios import ZIGBEE_TYPES, build_announcements, get_glass_topic

START = datetime(2027, 1, 4, tzinfo=UTC).timestamp()  # a Monday
PANEL_TOPIC = "alarmo/state"
SIREN_SECONDS = 240
REPORT_INTERVAL = 6 * HOUR
INSTANT_ALERTS = {"smoke": FIRE, "co": GAS, "water": LEAK}


class Simulation(NamedTuple):
    """All times are Unix times. The house is in UTC."""

    messages: list[Message]
    emergencies: list[Emergency]
    panel_alarms: list[tuple[float, tuple[str, ...]]]  # each with the alerts that it stands for
    trips: list[tuple[float, str]]  # every alarm of every device
    end: float


def simulate_household(house, rng, day_count, nuisance_scale=1.0, undeclared=(), emergency_days=()):
    """`undeclared` holds names from `daily_life.UNDECLARED_NUISANCES`."""
    stimuli = Stimuli(house, rng)
    for day in range(day_count):
        daily_life.add_routine(stimuli, day, nuisance_scale)
        if house.has_pets:
            daily_life.add_pet(stimuli, day)
        for nuisance in undeclared:
            daily_life.add_undeclared(stimuli, day, nuisance)
    daily_life.add_nuisances(stimuli, day_count, nuisance_scale)
    emergencies = [
        emergency for day in emergency_days if (emergency := add_emergency(stimuli, day))
    ]
    edges = sorted(stimuli.iterate_edges())
    states, panel_alarms = run_plain_panel(house, stimuli.modes, edges)
    hot = [(time, device) for time, device, values in stimuli.reports if values["temperature"] > 57]
    return Simulation(
        build_messages(stimuli, edges, states, day_count),
        [entry._replace(start=START + entry.start, end=START + entry.end) for entry in emergencies],
        [(START + time, alerts) for time, alerts in panel_alarms],
        sorted((START + time, device) for time, device, *alarm in (*edges, *hot) if all(alarm)),
        START + day_count * DAY,
    )


def is_guarded(house, device, mode):
    """The installer leaves out the pet flap and, with pets, the motion sensors."""
    device_type = house.devices[device]
    is_perimeter = device_type == "glass" or device in (*house.outer_doors, *house.windows)
    if mode == "armed_night":
        return is_perimeter and "edroom" not in device
    is_interior = device_type in ("motion", "contact") and not house.has_pets
    return mode == "armed_away" and (is_perimeter or is_interior)


def run_plain_panel(house, modes, edges):
    """Any smoke, CO or water alarm sounds at once, and a guarded trip after the entry delay."""
    events = sorted([*modes, *((time, device) for time, device, is_alarm in edges if is_alarm)])
    states, alarms = [], []
    mode, phase, phase_end = "disarmed", None, inf
    for time, name in (*events, (inf, "disarmed")):
        while phase_end < time:
            if phase == "pending":
                alarms.append((phase_end, INTRUSION))
            states.append((phase_end, "triggered" if phase == "pending" else mode))
            phase, phase_end = (
                ("triggered", phase_end + SIREN_SECONDS) if phase == "pending" else (None, inf)
            )
        if name not in house.devices:
            mode, phase, phase_end = name, None, inf
            states.append((time, mode))
        elif alerts := INSTANT_ALERTS.get(house.devices[name]):
            alarms.append((time, alerts))
        elif phase is None and is_guarded(house, name, mode):
            phase, phase_end = "pending", time + house.entry_delay
            states.append((time + 0.2, phase))
    return states[:-1], sorted(alarms)


def build_messages(stimuli, edges, panel_states, day_count):
    """Each Zigbee message holds the device's whole cached state, as Zigbee2MQTT's do."""
    house, rng = stimuli.house, stimuli.rng
    keys = {
        name: ZIGBEE_TYPES.get(kind, ("state", "ON", "OFF")) for name, kind in house.devices.items()
    }
    updates = [
        (time, name, {keys[name][0]: keys[name][1 if on else 2]}) for time, name, on in edges
    ]
    for name in house.devices:
        updates += [
            (t, name, {}) for t in range(rng.randint(2, 60), day_count * DAY, REPORT_INTERVAL)
        ]
    announcements = build_announcements(house.devices).items()
    messages = [Message(START, topic, text.encode(), True) for topic, text in announcements]
    messages += [Message(START + time, PANEL_TOPIC, state.encode()) for time, state in panel_states]
    cache = {
        name: {key: clear, "battery": 90, "tamper": False} for name, (key, _, clear) in keys.items()
    }
    for time, name, update in sorted([*updates, *stimuli.reports], key=lambda entry: entry[0]):
        state = cache[name] = cache[name] | update
        if house.devices[name] == "glass":
            topic, text = get_glass_topic(name), state["state"]
        else:
            topic, text = f"zigbee2mqtt/{name}", json.dumps(state)
        messages.append(Message(START + time, topic, text.encode()))
    return sorted(messages, key=lambda message: message.time)
