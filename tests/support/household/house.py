"""Random houses: their rooms, devices and habits."""

from dataclasses import dataclass

UPSTAIRS_ROOMS = ("Landing", "Bedroom", "Bathroom")
OPTIONAL_ROOMS = ("Dining room", "Office", "Utility", "Garage", "Guest bedroom")
OUTER_DOORS = ("Back door", "Patio door", "Kitchen door", "French doors")


@dataclass(frozen=True)
class House:
    rooms: tuple[str, ...]
    devices: dict[str, str]  # the type of each, by its name, as in tests.support.scenarios
    device_rooms: dict[str, str]
    outer_doors: tuple[str, ...]
    has_pets: bool  # declared to `edged init`, and to the panel's installer
    is_interconnected: bool
    arms_at_night: bool
    entry_delay: float
    exit_delay: float
    motion_timeout: float

    def find_devices(self, device_type, room=None):
        names = (name for name, other in self.devices.items() if other == device_type)
        return [name for name in names if room in (None, self.device_rooms[name])]

    @property
    def windows(self):
        return [name for name in self.find_devices("contact") if name.endswith("window")]


def generate_house(rng, has_pets=None):
    extra_rooms = rng.sample(OPTIONAL_ROOMS, rng.randint(0, len(OPTIONAL_ROOMS)))
    rooms = ("Hall", "Kitchen", "Lounge", *UPSTAIRS_ROOMS, *extra_rooms)
    devices, device_rooms = {}, {}

    def add_device(name, device_type, room):
        devices[name], device_rooms[name] = device_type, room

    coverage = rng.uniform(0.2, 0.9)  # from a few sensors to one in most rooms
    for room in rooms:
        is_wet = room in ("Kitchen", "Bathroom", "Utility")
        for suffix, device_type, probability in (
            ("smoke", "smoke", 1 if room == "Hall" else coverage * (room != "Bathroom")),
            ("motion", "motion", 1 if room == "Hall" else coverage * (room != "Bathroom")),
            ("climate", "climate", coverage / 2),
            ("leak", "water", 0.8 * is_wet),
            ("window", "contact", coverage * (room not in ("Hall", "Landing"))),
            ("glass", "glass", coverage / 2 * (room in ("Lounge", "Kitchen"))),
            ("door", "contact", 0.2 * (room in ("Bedroom", "Bathroom"))),
        ):
            if rng.random() < probability:
                add_device(f"{room} {suffix}", device_type, room)
    if rng.random() < 0.6:
        add_device("Boiler CO", "co", "Kitchen")
    outer_doors = ("Front door", *rng.sample(OUTER_DOORS, rng.randint(0, 2)))
    for door in outer_doors:
        add_device(door, "contact", "Hall" if door == "Front door" else rng.choice(rooms[1:3]))
    has_pets = rng.random() < 0.35 if has_pets is None else has_pets
    if has_pets and rng.random() < 0.5:
        add_device("Cat flap", "contact", "Kitchen")
    return House(
        rooms,
        devices,
        device_rooms,
        outer_doors,
        has_pets,
        is_interconnected=rng.random() < 0.3,
        arms_at_night=rng.random() < 0.6,
        entry_delay=rng.choice([30, 45, 60]),
        exit_delay=rng.choice([30, 60]),
        motion_timeout=rng.choice([30, 60, 90, 120]),
    )
