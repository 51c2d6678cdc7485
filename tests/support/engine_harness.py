"""A home on a fake clock: inputs at times, and details was published."""

import json
from pathlib import Path

from edged.analysis.replay_driver import ReplayDriver, TimedEvent
from edged.config.load import parse_home
from edged.engine.engine import Engine
from edged.engine.events import AlertRaised, LabelAdded
from edged.engine.messages import Message

CASES = Path(__file__).parents[1] / "cases"

# Every topic is the name of its sensor or context.
HOUSE = """
context:
  mode: {topic: mode}
  stove: {topic: stove}
causes:
  fire: {every: 300y}
  cooking: {every: 2y, lasts: 90s, when: [{if: {stove: on}, every: 20h}]}
  leak: {every: 20y}
  intruder: {every: 80y}
  resident: {prior: 0.9, when: [{if: {mode: [away, pending]}, every: 10y}]}
  cat: {every: 2h}
sensors:
  kitchen:
    kind: smoke
    topic: kitchen
    availability: kitchen/online
    detects: {fire: 0.85, cooking: 0.9}
    false_alarm: {every: 2y, lasts: 20s}
  hall:
    {kind: smoke, topic: hall, detects: {fire: 0.8, cooking: 0.1},
     false_alarm: {every: 2y, lasts: 20s}}
  heat: {kind: heat, topic: heat, above: 57, detects: {fire: 0.5}, false_alarm: {every: 20y}}
  floor: {kind: water, topic: floor, detects: {leak: 0.9}, false_alarm: {every: 10y}}
  door:
    {kind: contact, topic: door, detects: {intruder: 0.6, resident: 0.1}, false_alarm: {every: 1y}}
  motion:
    {kind: motion, topic: motion, detects: {intruder: 0.8, resident: 0.5, cat: 0.3},
     false_alarm: {every: 30d}}
  camera:
    {kind: camera, topic: camera, detects: {intruder: 0.8, resident: 0.4},
     false_alarm: {every: 90d}}
alerts:
  fire: {threshold: 0.05, backstop: 60s, severity: critical}
  leak: {threshold: 0.05}
  intruder: {threshold: 0.05}
"""


class EngineHarness:
    """Times are seconds from the start."""

    def __init__(self, text=HOUSE):
        self.home = parse_home(text)
        self.driver = ReplayDriver(Engine(self.home, 0.0), 0.0)
        self.published = []
        self.saved = {}

    @property
    def engine(self):
        return self.driver.engine

    @property
    def now(self):
        return self.driver.now

    def at(self, time, retained=False, **payloads):
        """Sends each payload to the topic of its name, or just lets time pass."""
        for topic, payload in payloads.items():
            self.send(time, topic, payload, retained)
        if not payloads:
            self._record(self.driver.advance_to(time))
        return self

    def send(self, time, topic, payload, retained=False):
        if not isinstance(payload, bytes):
            payload = (payload if isinstance(payload, str) else json.dumps(payload)).encode()
        self._record(self.driver.feed(Message(time, topic, payload, retained)))
        return self

    def send_command(self, time, action, **keys):
        self.send(time, self.engine.command_topic, {"action": action, **keys})
        return self.get_payloads("reply")[-1]

    def restart(self, time, text=None):
        """As the daemon does: from the saved records, paused until `resume`."""
        self.home = parse_home(text) if text else self.home
        saved = json.loads(json.dumps(self.saved, allow_nan=False))
        self.driver.engine = Engine(self.home, time, saved=saved)
        self.driver.now = time
        self.engine.pause()
        return self

    def resume(self):
        self._record([TimedEvent(self.now, event) for event in self.engine.resume(self.now)])
        return self

    def _record(self, published):
        self.published += published
        self.saved |= self.engine.take_changes().records

    def get_payloads(self, suffix):
        topic = f"edged/{self.home.name}/{suffix}"
        return [event.payload for _, event in self.published if event.topic == topic]

    @property
    def alerts(self):
        return [event.payload for _, event in self.published if isinstance(event, AlertRaised)]

    @property
    def alert_log(self):
        """The (time, alert, reason) of each alert."""
        alerts = (entry for entry in self.published if isinstance(entry.event, AlertRaised))
        return [(time, event.name, event.payload["reason"]) for time, event in alerts]

    def take_labels(self):
        return [event.label for event in self.engine.take_events() if isinstance(event, LabelAdded)]

    def get_state(self, alert):
        return self.get_payloads(f"state/{alert}")[-1]

    def get_health(self, sensor):
        return self.get_payloads(f"health/{sensor}")[-1]["status"]

    def get_reading(self, sensor):
        return self.engine.get_status(self.now)["sensors"][sensor]["reading"]

    def compute_posterior(self, alert):
        component, state_machine = self.engine.state.alerts[alert]
        component.update_posteriors(self.now)
        return state_machine.posterior


def create_quiet_house(text=HOUSE, **payloads):
    quiet = dict.fromkeys(("kitchen", "hall", "floor", "door", "motion", "camera"), "off")
    return EngineHarness(text).at(0, retained=True, **quiet | {"heat": 20} | payloads).at(0)
