"""How edged and the plain panel each did on a simulation."""

from math import inf
from typing import NamedTuple

from edged.analysis.replay import replay
from tests.support.household.emergencies import FIRE, GAS, INTRUSION, LEAK

# Panel alarms this close together are one disturbance, as one of edged's incidents is.
SAME_ALARM_SECONDS = 600
# An alert this long after the end of an emergency still belongs to it.
ALERT_MARGIN_SECONDS = 120
SENSOR_TYPES = {
    FIRE: ("smoke", "climate"),
    GAS: ("co",),
    LEAK: ("water",),
    INTRUSION: ("motion", "contact", "glass"),
}


class Outcome(NamedTuple):
    name: str
    # Seconds from the start of the emergency, or infinity for a miss.
    panel_delay: float
    delay: float
    opened_by: str | None
    has_advisory: bool
    sensor_count: int  # that it set off in all
    early_sensor_count: int  # that it had set off when edged alerted


def replay_simulation(home, simulation):
    """Return the (time, payload) of each incident's first alert, and of each advisory."""
    incidents, advisories = {}, []
    for time, topic, payload, _ in replay(home, simulation.messages, simulation.end):
        if "/alerts/" in topic:
            incidents.setdefault(payload["incident"], (time, payload))
        elif "/advisories/" in topic:
            advisories.append((time, payload))
    return list(incidents.values()), advisories


def group_panel_alarms(simulation):
    """Return the first alarm of each disturbance."""
    last_times, grouped = {}, []
    for time, alerts in simulation.panel_alarms:
        if time > last_times.get(alerts, -inf) + SAME_ALARM_SECONDS:
            grouped.append((time, alerts))
        last_times[alerts] = time
    return grouped


def assess_emergencies(house, simulation, incidents, advisories):
    for name, alerts, start, end in simulation.emergencies:
        limit = end + ALERT_MARGIN_SECONDS
        panel_times = (
            t for t, kind in simulation.panel_alarms if kind == alerts and start <= t <= limit
        )
        own = ((t, a) for t, a in incidents if a["alert"] in alerts and start <= t <= limit)
        time, alert = next(own, (inf, {"opened_by": None}))
        trips = [
            (t, device)
            for t, device in simulation.trips
            if start <= t <= end and house.devices[device] in SENSOR_TYPES[alerts]
        ]
        yield Outcome(
            name,
            min(panel_times, default=inf) - start,
            time - start,
            alert["opened_by"],
            any(a["alert"] in alerts and start <= t <= limit for t, a in advisories),
            len({device for _, device in trips}),
            len({device for t, device in trips if t <= time}),
        )
