"""The residents' routine, and the nuisances that set a plain panel off."""

from tests.support.household.stimuli import DAY, HOUR, MINUTE

# Occurrences a year. Those marked "each" are for every sensor of the type.
NUISANCE_RATES = {
    "toast": 12,
    "steam": 4,
    "detector test": 3,
    "dust or insect": 0.5,  # each
    "mopping": 5,
    "splash": 1.5,  # each
    "thermometer glitch": 0.3,  # each
    "motion glitch": 6,  # each
    "contact bounce": 3,  # each
    "glass false alarm": 0.5,  # each
    "slow disarm": 2,
    "slow exit": 3,
    "door opened at night": 0.5,
}
# Nuisances that the home file does not know of, for the learning benchmark.
UNDECLARED_NUISANCES = ("pet", "vacuum", "sun", "long steam")


def add_routine(stimuli, day, scale):
    """Add one day of getting up, going out, coming home and going to bed."""
    rng, house, midnight = stimuli.rng, stimuli.house, day * DAY
    wake, bed = midnight + rng.uniform(6, 8) * HOUR, midnight + rng.uniform(22, 23.7) * HOUR
    stimuli.modes.append((wake, "disarmed"))
    spans = [(wake, bed)]
    if rng.random() < (0.9 if day % 7 < 5 else 0.5):
        leave = wake + rng.uniform(0.7, 3) * HOUR
        back = min(leave + rng.uniform(3, 10) * HOUR, bed - HOUR)
        _add_outing(stimuli, leave, back, scale)
        spans = [(wake, leave - 10 * MINUTE), (back + 5 * MINUTE, bed)]
    for start, end in spans:
        time = start
        while (time := time + rng.expovariate(1 / (35 * MINUTE))) < end - 15 * MINUTE:
            stimuli.add_walk(time, 3 * MINUTE, rng.choice(house.rooms), mean_stay=100)
            if rng.random() < 0.3:
                stimuli.add(rng.choice(house.find_devices("contact")), time, rng.uniform(3, 300))
    if house.arms_at_night:
        stimuli.modes.append((bed, "armed_night"))
    stimuli.add_presence("Landing", bed + 15, 10)
    if rng.random() < 0.4:
        stimuli.add_walk(midnight + rng.uniform(1, 5) * HOUR, MINUTE, "Bedroom", mean_stay=40)
    for window in house.windows:
        if "edroom" in window and rng.random() < 0.15:
            stimuli.add(window, bed + rng.uniform(2, 15) * MINUTE, 5 * HOUR)


def _add_outing(stimuli, leave, back, scale):
    rng, house = stimuli.rng, stimuli.house
    armed_at = leave + house.exit_delay
    stimuli.modes += [(leave, "arming"), (armed_at, "armed_away")]
    is_slow = rng.random() < scale * NUISANCE_RATES["slow exit"] / 290
    door_time = armed_at + rng.uniform(1, 30) if is_slow else leave + rng.uniform(5, 20)
    stimuli.add_presence("Hall", leave - 20, door_time - leave + 20)
    stimuli.add("Front door", door_time, rng.uniform(4, 9))
    # The siren prompts an owner who has missed the entry delay.
    is_slow = rng.random() < scale * NUISANCE_RATES["slow disarm"] / 290
    delay = house.entry_delay + stimuli.sample_duration(10) if is_slow else rng.uniform(8, 25)
    stimuli.add("Front door", back, rng.uniform(4, 12))
    stimuli.add_presence("Hall", back + 2, delay + 20)
    stimuli.modes.append((back + delay, "disarmed"))


def add_pet(stimuli, day):
    rng, time = stimuli.rng, day * DAY
    while (time := time + rng.expovariate(1 / (3 * HOUR))) < (day + 1) * DAY:
        stimuli.add_walk(time, rng.uniform(20, 200), rng.choice(stimuli.house.rooms), mean_stay=40)
        if "Cat flap" in stimuli.house.devices and rng.random() < 0.3:
            stimuli.add("Cat flap", time + 30, rng.uniform(1, 5))


def add_undeclared(stimuli, day, nuisance):
    rng, house, midnight = stimuli.rng, stimuli.house, day * DAY
    if nuisance == "pet":
        add_pet(stimuli, day)
    elif nuisance == "vacuum" and day % 7 in (0, 2, 4):
        time = midnight + 11 * HOUR + rng.uniform(0, 60)
        for room in ("Kitchen", "Hall", "Lounge"):
            for _ in range(4):
                stimuli.add_presence(room, time := time + rng.uniform(100, 240), 10)
    elif nuisance == "sun" and rng.random() < 0.4:
        time = midnight + rng.uniform(13.5, 15) * HOUR
        for _ in range(rng.randint(2, 7)):
            time += house.motion_timeout + rng.uniform(10, 120)
            stimuli.add(house.find_devices("motion")[-1], time, house.motion_timeout)
    elif nuisance == "long steam" and rng.random() < 0.3:
        time = next(t for t, mode in stimuli.modes if t > midnight + 5 * HOUR) + 20 * MINUTE
        stimuli.add_presence("Landing", time - 30, 10)
        stimuli.add_smoke(find_steam_detector(house), time, stimuli.sample_duration(110, 0.3))


def find_steam_detector(house):
    upstairs = house.find_devices("smoke", "Landing") + house.find_devices("smoke", "Bedroom")
    return (upstairs or ["Hall smoke"])[0]


def add_nuisances(stimuli, day_count, scale):
    rng, house = stimuli.rng, stimuli.house
    smoke, water = house.find_devices("smoke"), house.find_devices("water")

    def sample_times(name, count=1, mode=None):
        """Return the times of a Poisson process, moved into `mode` if that is given."""
        times, time, rate = [], 0, scale * count * NUISANCE_RATES[name] / (365 * DAY)
        while rate and (time := time + rng.expovariate(rate)) < day_count * DAY:
            candidates = (rng.uniform(HOUR, day_count * DAY) for _ in range(1000))
            times += [time] if mode is None else [t for t in candidates if is_suitable(t, mode)][:1]
        return times

    def is_suitable(time, mode):
        is_awake = mode != "disarmed" or 6.5 * HOUR < time % DAY < 23.3 * HOUR
        return is_awake and stimuli.get_mode(time) == stimuli.get_mode(time + 10 * MINUTE) == mode

    for time in sample_times("toast", mode="disarmed"):
        nearest = (house.find_devices("smoke", "Kitchen") or ["Hall smoke"])[0]
        stimuli.add_smoke(nearest, time, duration := stimuli.sample_duration(20))
        if nearest != "Hall smoke" and rng.random() < 0.3:
            stimuli.add_smoke(
                "Hall smoke", time + rng.uniform(4, 15), duration * rng.uniform(0.3, 0.8)
            )
    for time in sample_times("steam", mode="disarmed"):
        stimuli.add_smoke(find_steam_detector(house), time, stimuli.sample_duration(20))
    for time in sample_times("detector test", mode="disarmed"):
        for index, device in enumerate(smoke[:1] if house.is_interconnected else smoke):
            stimuli.add_smoke(device, time + 40 * index, rng.uniform(3, 8))
    for time in sample_times("dust or insect", len(smoke)):
        stimuli.add_smoke(rng.choice(smoke), time, stimuli.sample_duration(7))
    for time in sample_times("mopping", bool(water), mode="disarmed"):
        for index, device in enumerate(rng.sample(water, rng.randint(1, len(water)))):
            stimuli.add(device, time + index * rng.uniform(120, 300), stimuli.sample_duration(20))
    for time in sample_times("splash", len(water), mode="disarmed"):
        stimuli.add(rng.choice(water), time, stimuli.sample_duration(20))
    thermometers = house.find_devices("climate")
    for time in sample_times("thermometer glitch", len(thermometers)):
        device = rng.choice(thermometers)
        stimuli.reports += [
            (time, device, {"temperature": 100}),
            (time + 900, device, {"temperature": 21}),
        ]
    for name, device_type, get_duration in (
        ("motion glitch", "motion", lambda: house.motion_timeout),
        ("contact bounce", "contact", lambda: stimuli.sample_duration(0.4)),
        ("glass false alarm", "glass", lambda: 10),
    ):
        devices = house.find_devices(device_type)
        for time in sample_times(name, len(devices)):
            stimuli.add(rng.choice(devices), time, get_duration())
    for time in sample_times("door opened at night", house.arms_at_night, mode="armed_night"):
        stimuli.add(rng.choice(house.outer_doors), time, 30)
        stimuli.modes.append((time + house.entry_delay + stimuli.sample_duration(10), "disarmed"))
        stimuli.modes.sort()
