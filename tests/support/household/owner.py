"""An owner who labels incidents, as `edged label ALERT false` does."""

import random
from itertools import islice, product

from edged.analysis.replay_driver import ReplayDriver
from edged.config.load import parse_home
from edged.engine.engine import Engine
from edged.engine.messages import Label
from edged.interop.yaml_writer import format_document
from tests.support.household.outcomes import ALERT_MARGIN_SECONDS
from tests.support.household.simulation import simulate_household
from tests.support.household.stimuli import HOUR
from tests.support.scenarios import build_home_data

LABEL_COUNT = 5
MAX_DAY_COUNTS = (10, 60)  # the shorter is tried first, for speed


def build_home_text(house):
    return format_document(build_home_data(house.devices, house.has_pets))


def label_incidents(home, messages):
    """Yield a `false` label for each incident when it closes."""
    driver = ReplayDriver(Engine(home, messages[0].time), messages[0].time)
    for message in messages:
        for _, (topic, payload, _) in driver.feed(message):
            if topic.endswith("/advisories/closed"):
                _, alert = driver.engine.state.alerts[payload["alert"]]
                yield Label(alert.first_alarm_at, alert.last_alarm_at, f"not {alert.name}")


def simulate_labelled_days(house, nuisance, seed, mislabelled_index=None, has_emergency=False):
    """Return the messages until just after the fifth incident, and a label for each incident.

    Every label says false, except that at `mislabelled_index`. With `has_emergency`, one of the
    incidents is a real emergency.
    """
    home = parse_home(build_home_text(house))
    for attempt, day_count in product(range(20), MAX_DAY_COUNTS):
        rng = random.Random(f"{seed}/labelled/{attempt}")
        days = [0] * has_emergency
        simulation = simulate_household(house, rng, day_count, 1, [nuisance], days)
        labels = list(islice(label_incidents(home, simulation.messages), LABEL_COUNT))
        real_count = sum(
            label.start <= emergency.end + ALERT_MARGIN_SECONDS and emergency.start <= label.end
            for label in labels
            for emergency in simulation.emergencies
        )
        is_complete = len(labels) == LABEL_COUNT or day_count == MAX_DAY_COUNTS[-1]
        if is_complete and real_count == has_emergency:
            break
    if mislabelled_index is not None and mislabelled_index < len(labels):
        label = labels[mislabelled_index]
        labels[mislabelled_index] = label._replace(cause=label.cause.removeprefix("not "))
    end = labels[-1].end + HOUR if len(labels) == LABEL_COUNT else simulation.end
    last = next((message.time for message in simulation.messages if message.time >= end), end)
    return [message for message in simulation.messages if message.time <= last], labels
