"""Fires, carbon monoxide, leaks and burglaries."""

from typing import NamedTuple

from tests.support.household.stimuli import DAY, HOUR, MINUTE

FIRE, GAS, LEAK, INTRUSION = ("fire",), ("carbon_monoxide",), ("leak",), ("intruder", "break_in")


class Emergency(NamedTuple):
    name: str
    alerts: tuple[str, ...]  # any of these catches it
    start: float
    end: float


def add_flaming_fire(stimuli, start):
    rng, house = stimuli.rng, stimuli.house
    first = rng.choice(house.find_devices("smoke"))
    stimuli.add_smoke(first, start, 15 * MINUTE)
    for other in house.find_devices("smoke"):
        if other != first and rng.random() < 0.7:
            delay = stimuli.sample_duration(45, 0.8)
            stimuli.add_smoke(other, start + delay, max(10, 15 * MINUTE - delay))
    for device in house.find_devices("climate", house.device_rooms[first]):
        time = start + stimuli.sample_duration(90)
        temperatures = enumerate((62, 85, 140, 21))
        stimuli.reports += [
            (time + 30 * i * i, device, {"temperature": t}) for i, t in temperatures
        ]
    return start + 15 * MINUTE


def add_smouldering_fire(stimuli, start):
    """The detector sounds in bursts, because the smoke drifts or somebody hushes it."""
    rng, time = stimuli.rng, start
    first, *others = rng.sample(devices := stimuli.house.find_devices("smoke"), len(devices))
    while time < start + 40 * MINUTE:
        stimuli.add_smoke(first, time, duration := rng.uniform(10, 50))
        if others and rng.random() < 0.3:
            stimuli.add_smoke(others[0], time + rng.uniform(5, 30), duration)
        time += duration + rng.uniform(1, 9) * MINUTE
    return time


def add_carbon_monoxide(stimuli, start):
    stimuli.add("Boiler CO", start, 10 * MINUTE)
    return start + 10 * MINUTE


def add_burst_pipe(stimuli, start):
    for index, device in enumerate(
        stimuli.rng.sample(w := stimuli.house.find_devices("water"), len(w))
    ):
        if not index or stimuli.rng.random() < 0.5:
            delay = stimuli.sample_duration(60, 1.0) if index else 0
            stimuli.add(device, start + delay, max(10, 30 * MINUTE - delay))
    return start + 30 * MINUTE


def add_drip(stimuli, start):
    rng, time, device = stimuli.rng, start, stimuli.rng.choice(stimuli.house.find_devices("water"))
    while time < start + 90 * MINUTE:
        stimuli.add(device, time, duration := rng.uniform(15, 60))
        time += duration + rng.uniform(3, 12) * MINUTE
    return time


def add_burglary(stimuli, start, entry):
    """`entry` is the device that the burglar sets off on entering, or None."""
    rng, house = stimuli.rng, stimuli.house
    if entry:
        stays_open = house.devices[entry] == "contact" and rng.random() < 0.5
        stimuli.add(entry, start, 20 * MINUTE if stays_open else rng.uniform(4, 20))
    room = house.device_rooms[entry] if entry else rng.choice(house.rooms[1:])
    return stimuli.add_walk(start + rng.uniform(2, 20), rng.uniform(4, 12) * MINUTE, room, 70)


def add_emergency(stimuli, day):
    """Add one emergency of a random type that suits the house, at a random time of `day`."""
    rng, house = stimuli.rng, stimuli.house
    has_water, glass = bool(house.find_devices("water")), house.find_devices("glass")
    downstairs_windows = [name for name in house.windows if "edroom" not in name]

    def enter_by(devices):
        return lambda stimuli, start: add_burglary(stimuli, start, rng.choice(devices))

    door = enter_by(house.outer_doors)
    # Each row: its name, its alerts, what it does, the mode that it needs, and whether it applies.
    types = [
        ("flaming fire", FIRE, add_flaming_fire, None, True),
        ("smouldering fire", FIRE, add_smouldering_fire, None, True),
        ("carbon monoxide", GAS, add_carbon_monoxide, None, "Boiler CO" in house.devices),
        ("burst pipe", LEAK, add_burst_pipe, None, has_water),
        ("drip", LEAK, add_drip, None, has_water),
        ("burglary by a door", INTRUSION, door, "armed_away", True),
        ("burglary by a window", INTRUSION, enter_by(house.windows), "armed_away", house.windows),
        ("burglary through glass", INTRUSION, enter_by(glass), "armed_away", glass),
        ("burglary by an unguarded opening", INTRUSION, enter_by([None]), "armed_away", True),
        ("burglary just after arming", INTRUSION, door, "armed_away", True),
        (
            "break-in at night",
            INTRUSION,
            enter_by([*house.outer_doors, *downstairs_windows]),
            "armed_night",
            house.arms_at_night,
        ),
    ]
    name, alerts, add, mode, _ = rng.choice([row for row in types if row[-1]])
    starts = [day * DAY + rng.uniform(0.5, 21) * HOUR for _ in range(200)]
    if name == "burglary just after arming":
        arming_times = (t for t, m in stimuli.modes if m == mode and t // DAY == day)
        starts = [time + rng.uniform(35, 90) for time in arming_times]
    for start in starts:
        if mode is None or stimuli.get_mode(start) == stimuli.get_mode(start + HOUR / 2) == mode:
            return Emergency(name, alerts, start, add(stimuli, start))
    return None
