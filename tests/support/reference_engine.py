"""The model and its incidents, restated as naively as possible: every rule, every second.

It shares no code with edged. Durations are whole seconds, written as in `90s`.
"""

import itertools
import math
from dataclasses import dataclass, field
from typing import NamedTuple

SAFETY = {"smoke", "co", "gas", "heat"}
INTRUSION = {"motion", "contact", "glass", "vibration", "camera"}
DAY = 86400


def get_seconds(entry, key, default=math.inf):
    text = entry.get(key)
    return default if text is None else math.inf if text == "never" else int(text[:-1])


class PendingFindingReset(NamedTuple):
    due: int
    cause: str
    prior_before: float


@dataclass
class Finding:
    start: int
    last: int
    sounded: int = 0
    kept_until: int = 0


@dataclass
class Sensor:
    spec: dict
    alarm: bool | None = None
    since: int = 0
    last_seen: int = 0
    stale: bool = False
    online: bool = True
    available: bool = True
    finding: Finding | None = None
    is_live: bool = False
    ignored_until: str | None = None  # "clear" or "message"

    @property
    def kind(self):
        return self.spec.get("kind")

    @property
    def sounding(self):
        return self.alarm and self.kind != "contact" and not self.ignored_until

    @property
    def reachable(self):
        return self.online and self.available and not self.stale


@dataclass
class Incident:
    above_since: int | None = None
    open: bool = False
    reached: bool = False
    last_sent: int = 0
    acked_until: int = 0
    silenced_until: int = 0
    announced_sensors: set = field(default_factory=set)
    silenced: set = field(default_factory=set)
    sounded_again: set = field(default_factory=set)
    announced: bool = False
    backstop_reached: bool = False
    silenced_at: int = 0
    reminder_count: int = 0


class ReferenceEngine:
    def __init__(self, home):
        self.home, self.now = home, 0
        self.window, self.grace = get_seconds(home, "window", 300), get_seconds(home, "grace", 60)
        self.causes = home["causes"]
        self.sensors = {name: Sensor(spec) for name, spec in home["sensors"].items()}
        self.incidents = {name: Incident() for name in home["alerts"]}
        self.contexts = [(-math.inf, {})]
        self.pending_resets = []
        self.tracked = [name for name, cause in self.causes.items() if "memory" in cause]
        self.previous = None
        self.sounded_seconds = dict.fromkeys(home["alerts"], 0)
        self.alerts = []

    # Time

    def tick(self):
        self.now += 1
        for sensor in self.sensors.values():
            if sensor.sounding:
                sensor.finding.sounded += 1
                sensor.finding.last = self.now
        for name in self.incidents:
            sensors = self.get_backstop_sensors(name)
            self.sounded_seconds[name] += any(sensor.sounding for sensor in sensors)
        if self.tracked and self.now % get_seconds(self.home, "step", 60) == 0:
            previous = {}
            for world, probability in self.enumerate_worlds():
                key = tuple(world[name] for name in self.tracked)
                previous[key] = previous.get(key, 0) + probability
            self.previous = previous
        for sensor in self.sensors.values():
            if sensor.alarm and self.now - sensor.last_seen >= get_seconds(
                sensor.spec, "clears_after"
            ):
                sensor.alarm, sensor.ignored_until = False, None
        self.evaluate()

    def expire_state(self):
        for sensor in self.sensors.values():
            sensor.stale = self.now - sensor.last_seen >= get_seconds(sensor.spec, "stale_after")
            hold = get_seconds(sensor.spec, "hold", self.window)
            is_over = (
                sensor.finding and not sensor.sounding and self.now >= sensor.finding.last + hold
            )
            if is_over and not (sensor.kind in INTRUSION and self.is_confirming(sensor)):
                sensor.finding = None
        context = self.contexts[-1][1]
        self.pending_resets = [
            s for s in self.pending_resets if self.get_prior(s.cause, context) < s.prior_before
        ]
        for due, cause, _ in self.pending_resets:
            if due == self.now:
                for sensor in self.get_detectors([cause]):
                    if sensor.kind in INTRUSION and sensor.finding:
                        sensor.finding = None
                        sensor.ignored_until = "clear" if sensor.alarm else None
        self.pending_resets = [reset for reset in self.pending_resets if reset.due > self.now]

    # Messages

    def receive(self, topic, payload, retained):
        if topic in self.sensors:
            self.apply_reading(self.sensors[topic], payload, retained)
        elif topic.endswith("/online"):
            self.sensors[topic.removesuffix("/online")].online = payload == "online"
        else:
            self.set_context(topic, payload, retained)
        self.evaluate()

    def apply_reading(self, sensor, payload, retained):
        if retained and "clears_after" in sensor.spec:
            return
        if payload == "unavailable":
            sensor.available = False
            return
        is_repeat = sensor.alarm == (payload == "on") and sensor.ignored_until != "message"
        if retained and is_repeat and sensor.available:
            return
        is_critical = sensor.kind in (*SAFETY, "water")
        if retained and payload == "off" and is_critical and sensor.sounding and sensor.is_live:
            own = [self.incidents[name] for name in self.incidents if sensor in self.get_own(name)]
            if own and not any(sensor.spec["topic"] in i.announced_sensors for i in own):
                return
        was_alarm, was_sounding = sensor.alarm, sensor.sounding
        sensor.alarm, sensor.available = payload == "on", True
        sensor.last_seen = self.now
        if not sensor.alarm or sensor.ignored_until == "message":
            sensor.ignored_until = None
        tripped = sensor.kind == "contact" and sensor.alarm and not was_alarm and not retained
        if tripped or (sensor.sounding and not was_sounding):
            if sensor.kind in SAFETY or (sensor.kind == "water" and not sensor.finding):
                for incident in self.incidents.values():
                    incident.sounded_again.add(sensor.spec["topic"])
            sensor.is_live = not retained
            sensor.finding = sensor.finding or Finding(self.now, self.now)
            sensor.finding.last = sensor.since = self.now

    def set_context(self, name, value, retained):
        old = self.contexts[-1][1]
        if retained and name not in old:
            self.contexts = [(time, values | {name: value}) for time, values in self.contexts]
            return
        new = old | {name: value}
        self.contexts.append((self.now, new))
        for cause in self.causes:
            if self.get_prior(cause, new) < self.get_prior(cause, old):
                self.pending_resets.append(
                    PendingFindingReset(self.now + self.grace, cause, self.get_prior(cause, old))
                )

    def command(self, action, alert, duration):
        incident = self.incidents[alert]
        sensors = self.get_detectors(self.get_event(alert))
        if not incident.open:
            return
        if action == "silence":
            incident.silenced_until, incident.silenced_at = self.now + duration, self.now
            incident.silenced = incident.announced_sensors | {
                s.spec["topic"] for s in sensors if s.finding
            }
        elif action == "ack":
            incident.acked_until = self.now + DAY
        elif not any(s.kind in SAFETY and s.sounding and s.reachable for s in sensors):
            self.close(alert)
            self.sounded_seconds[alert] = 0
            if set(self.get_event(alert)) & set(self.tracked):
                self.previous = None
            for sensor in sensors:
                if sensor.sounding:
                    sensor.ignored_until = "message"
                sensor.finding = None
        self.evaluate()

    # The posterior

    def get_detectors(self, causes):
        return [s for s in self.sensors.values() if set(causes) & set(s.spec["detects"])]

    def get_findings(self, cause):
        return [sensor.finding for sensor in self.get_detectors([cause]) if sensor.finding]

    def get_prior(self, cause, context):
        for row in self.causes[cause].get("when", ()):
            if all(context.get(name) in values for name, values in row["if"].items()):
                return row["prior"]
        return self.causes[cause]["prior"]

    def get_highest_prior(self, cause):
        lookback_starts = [
            max(f.start, f.last - self.window) - self.grace for f in self.get_findings(cause)
        ]
        since = math.inf if cause in self.tracked else min(lookback_starts, default=math.inf)
        ends = [time for time, _ in self.contexts[1:]] + [math.inf]
        held = zip(self.contexts, ends, strict=True)
        return max(
            self.get_prior(cause, values)
            for (_, values), end in held
            if end > since or end == math.inf
        )

    def compute_likelihood(self, sensor, present):
        false_alarm, detects = sensor.spec["false_alarm"], sensor.spec["detects"]
        present = [cause for cause in present if cause in detects]
        if sensor.finding:
            sources = [(false_alarm["prior"], false_alarm)]
            sources += [(detects[cause], self.causes[cause]) for cause in present]
            sounded = sensor.finding.sounded
            probabilities = (
                p * math.exp(-sounded / get_seconds(entry, "lasts")) for p, entry in sources
            )
            return -math.expm1(sum(math.log1p(-p) for p in probabilities))
        if sensor.alarm is not False or not sensor.reachable:
            return 1
        within, probability = (
            get_seconds(sensor.spec, "responds_within", 120),
            1 - false_alarm["prior"],
        )
        for cause in present:
            age = min((self.now - f.start for f in self.get_findings(cause)), default=math.inf)
            probability *= 1 - detects[cause] * (min(1, age / within) if within else 1)
        return probability

    def enumerate_worlds(self):
        priors = {cause: self.get_highest_prior(cause) for cause in self.causes}
        weighted_worlds = []
        for values in itertools.product((False, True), repeat=len(priors)):
            world = dict(zip(priors, values, strict=True))
            drawn = {cause: p if world[cause] else 1 - p for cause, p in priors.items()}
            weight = 0
            for before, probability in (self.previous or {(): 1}).items():
                probabilities = dict(drawn)
                for cause, was in zip(self.tracked, before, strict=False):
                    step = get_seconds(self.home, "step", 60)
                    keep = math.exp(-step / get_seconds(self.causes[cause], "memory"))
                    probabilities[cause] = keep * (was == world[cause]) + (1 - keep) * drawn[cause]
                weight += probability * math.prod(probabilities.values())
            present = [cause for cause in world if world[cause]]
            weight *= math.prod(self.compute_likelihood(s, present) for s in self.sensors.values())
            weighted_worlds.append((world, weight))
        total = sum(weight for _, weight in weighted_worlds)
        return [(world, weight / total) for world, weight in weighted_worlds]

    def get_event(self, alert):
        return self.home["alerts"][alert]["event"]

    # Incidents

    def get_own(self, alert):
        return self.get_detectors(self.get_event(alert))

    def get_backstop_sensors(self, alert):
        has_backstop = "backstop" in self.home["alerts"][alert]
        return [s for s in self.get_own(alert) if has_backstop and s.kind in (*SAFETY, "water")]

    def is_confirming(self, sensor):
        """Whether the finding must be kept for an entry delay. It outlives the delay by 1 s."""
        hold = get_seconds(sensor.spec, "hold", self.window)
        if self.now in (sensor.finding.last + hold, sensor.finding.kept_until):
            sensor.finding.kept_until = max(
                (
                    incident.above_since + get_seconds(self.home["alerts"][name], "confirm", 0) + 1
                    for name, incident in self.incidents.items()
                    if sensor in self.get_own(name)
                    and incident.above_since is not None
                    and not incident.open
                ),
                default=0,
            )
        return self.now < sensor.finding.kept_until

    def evaluate(self):
        self.expire_state()
        worlds = self.enumerate_worlds()
        self.posteriors = {
            name: sum(p for world, p in worlds if any(world[c] for c in self.get_event(name)))
            for name in self.incidents
        }
        for name, posterior in self.posteriors.items():
            self.evaluate_alert(name, posterior)

    def evaluate_alert(self, name, posterior):
        rule, incident, now = self.home["alerts"][name], self.incidents[name], self.now
        live = {
            key: sensor
            for key, sensor in self.sensors.items()
            if sensor.finding and set(self.get_event(name)) & set(sensor.spec["detects"])
        }
        members = self.get_backstop_sensors(name)
        keeps_open = any(
            s.kind in SAFETY or s in members or (members and s.kind in INTRUSION)
            for s in live.values()
        )
        is_overdue = self.sounded_seconds[name] >= get_seconds(rule, "backstop")
        incident.backstop_reached |= is_overdue and any(sensor.sounding for sensor in members)
        backstop = incident.backstop_reached
        above = posterior >= rule["threshold"]
        if not above:
            incident.above_since = None
        elif incident.above_since is None:
            incident.above_since = now
        confirmed = above and now - incident.above_since >= get_seconds(rule, "confirm", 0)

        if not incident.announced:
            reason = "threshold" if confirmed else "backstop" if backstop else None
        elif not (above or backstop):
            reason = None
        elif live.keys() - incident.announced_sensors or live.keys() & incident.sounded_again:
            reason = "new_evidence"
        elif above and not incident.reached:
            reason = "threshold"
        else:
            interval = get_seconds(rule, "repeat", 900 * 2 ** max(0, incident.reminder_count - 3))
            due = max(incident.last_sent + interval, incident.acked_until)
            reason = "reminder" if now >= due else None
        if not reason:
            half_odds = rule["threshold"] / (2 - rule["threshold"])
            if incident.open and posterior < half_odds and not keeps_open:
                self.close(name)
            return
        incident.open = True
        critical = (sensor for sensor in live.values() if sensor.kind in (*SAFETY, "water"))
        is_new = any(sensor.finding.start > incident.silenced_at for sensor in critical)
        if now >= incident.silenced_until or is_new or live.keys() - incident.silenced:
            incident.reminder_count = incident.reminder_count + 1 if reason == "reminder" else 0
            self.alerts.append((now, name, reason))
            incident.announced, incident.last_sent = True, now
            incident.reached |= above
            incident.announced_sensors |= set(live)
            incident.sounded_again -= set(live)
            incident.acked_until = incident.silenced_until = 0

    def close(self, name):
        self.incidents[name] = Incident()
