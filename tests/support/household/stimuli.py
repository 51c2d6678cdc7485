"""What happens in a house, as the intervals in which each device is physically set off."""

from bisect import bisect_right
from collections import defaultdict
from math import log

MINUTE, HOUR, DAY = 60, 3600, 86400


class Stimuli:
    def __init__(self, house, rng):
        self.house, self.rng = house, rng
        self.intervals = defaultdict(list)
        self.reports = []  # (time, device, attributes)
        self.modes = [(0, "disarmed")]  # what the owner sets the panel to, in time order

    def get_mode(self, time):
        return self.modes[bisect_right(self.modes, (time, "~")) - 1][1]

    def sample_duration(self, median, sigma=0.6):
        return self.rng.lognormvariate(log(median), sigma)

    def add(self, device, start, duration):
        self.intervals[device].append((start, start + duration))

    def add_smoke(self, device, start, duration):
        self.add(device, start, duration)
        for other in self.house.find_devices("smoke") if self.house.is_interconnected else ():
            if other != device:
                self.add(other, start + self.rng.uniform(0.2, 2.5), duration)

    def add_presence(self, room, start, duration):
        """A motion sensor holds its alarm for the house's timeout after the last movement."""
        for device in self.house.find_devices("motion", room):
            self.add(device, start, duration + self.house.motion_timeout)

    def add_walk(self, start, duration, first_room, mean_stay):
        """Move from room to room by way of the hall or landing. Return when the walk ends."""
        time, room = start, first_room
        while time < start + duration:
            stay = self.rng.uniform(0.3, 1.7) * mean_stay
            self.add_presence(room, time, stay)
            room = self.rng.choice([other for other in self.house.rooms if other != room])
            self.add_presence("Hall", time + stay, 3)
            if "edroom" in room or room == "Bathroom":
                self.add_presence("Landing", time + stay + 4, 3)
            time += stay + 8
        return time

    def iterate_edges(self):
        """Yield (time, device, is_alarm), with each device's overlapping intervals merged."""
        for device, intervals in self.intervals.items():
            merged = []
            for start, end in sorted(intervals):
                if merged and start <= merged[-1][1]:
                    merged[-1][1] = max(merged[-1][1], end)
                else:
                    merged.append([start, end])
            for start, end in merged:
                yield from ((start, device, True), (end, device, False))
