"""Seeded random homes, and their posteriors by a brute-force sum over every assignment."""

import itertools
import math


def generate_random_home(rng, tables=True, max_cause_count=7):
    causes, sensors = {}, {}
    for index in range(rng.randint(1, max_cause_count)):
        cause = {}
        if tables and rng.random() < 0.25:
            cause["states"] = ["low", "mid", "high"]
        if tables and causes and rng.random() < 0.4:
            cause |= generate_random_table(rng, causes, cause)
        else:
            cause["prior"] = _generate_probability(rng, cause, rare=True)
            if rng.random() < 0.5:
                cause["lasts"] = f"{rng.randint(10, 300)}s"
        causes[f"c{index}"] = cause
    binary_causes = [name for name, cause in causes.items() if "states" not in cause]
    for index in range(rng.randint(1, 7)):
        sensor = {"topic": f"s{index}"}
        if not binary_causes or (tables and rng.random() < 0.25):
            if rng.random() < 0.5:
                sensor["states"] = ["low", "mid", "high"]
            sensor |= generate_random_table(rng, causes, sensor)
        else:
            detected = rng.sample(binary_causes, rng.randint(1, len(binary_causes)))
            sensor["detects"] = {name: rng.uniform(0.001, 0.999) for name in detected}
            sensor["responds_within"] = f"{rng.choice([0, 30, 120, 300])}s"
            if rng.random() < 0.7:
                sensor["false_alarm"] = {"prior": 10 ** rng.uniform(-12, -1), "lasts": "20s"}
        sensors[f"s{index}"] = sensor
    terms = rng.sample(list(causes), rng.randint(1, len(causes)))
    event = [{name: "high"} if "states" in causes[name] else name for name in terms]
    alerts = {"any": {"event": event, "threshold": 1e-9}}
    return {"causes": causes, "sensors": sensors, "alerts": alerts}


def get_states(entry):
    return entry.get("states", [False, True])


def generate_random_table(rng, causes, entry, given=None):
    given = given or rng.sample(list(causes), rng.randint(1, min(3, len(causes))))
    rows = itertools.product(*(get_states(causes[g.removeprefix("previous.")]) for g in given))
    return {"given": given, "table": [[*row, _generate_probability(rng, entry)] for row in rows]}


def _generate_probability(rng, entry, rare=False):
    if "states" not in entry:
        return 10 ** rng.uniform(-12, -0.1) if rare else rng.uniform(0.01, 0.99)
    weights = [rng.uniform(0.05, 1) for _ in entry["states"]]
    return [weight / sum(weights) for weight in weights]


def generate_random_readings(rng, home):
    return {
        name: rng.choice(sensor.get("states", ["alarm", "clear"]))
        for name, sensor in home["sensors"].items()
        if rng.random() < 0.8
    }


def get_probability(entry, value, assignment):
    probability = entry.get("prior")
    if "table" in entry:
        parents = [assignment[name] for name in entry["given"]]
        probability = next(row[-1] for row in entry["table"] if row[:-1] == parents)
    if "states" in entry:
        return probability[entry["states"].index(value)]
    return probability if value in (True, "alarm") else 1 - probability


def _get_seconds(entry, key):
    return float(entry[key][:-1]) if key in entry else math.inf


def compute_likelihood(home, readings, name, assignment, after=None):
    sensor = home["sensors"][name]
    if "table" in sensor:
        return get_probability(sensor, readings[name], assignment)
    false_alarm = sensor.get("false_alarm", {"prior": 0})
    present = [(home["causes"][c], c, d) for c, d in sensor["detects"].items() if assignment[c]]
    if readings[name] == "alarm":
        probabilities = [
            (false_alarm, false_alarm["prior"]),
            *((cause, d) for cause, _, d in present),
        ]
        decayed = (
            p * math.exp(-(after or 0) / _get_seconds(entry, "lasts")) for entry, p in probabilities
        )
        return -math.expm1(sum(math.log1p(-p) for p in decayed))
    total = 1 - false_alarm["prior"]
    within = _get_seconds(sensor, "responds_within")
    for _, cause, probability in present:
        alarms = (home["sensors"][s] for s, reading in readings.items() if reading == "alarm")
        if after is not None and within and any(cause in s.get("detects", ()) for s in alarms):
            probability *= min(1, after / within)
        total *= 1 - probability
    return total


def compute_brute_force(home, readings, after=None):
    """Return the evidence's probability, the posterior by (cause, state), and the alert's."""
    causes = home["causes"]
    event = home["alerts"]["any"]["event"]
    terms = [(term, True) if isinstance(term, str) else next(iter(term.items())) for term in event]
    total = in_event = 0.0
    weights = {(name, state): 0.0 for name in causes for state in get_states(causes[name])}
    for values in itertools.product(*map(get_states, causes.values())):
        assignment = dict(zip(causes, values, strict=True))
        weight = math.prod(
            get_probability(causes[name], assignment[name], assignment) for name in causes
        )
        weight *= math.prod(
            compute_likelihood(home, readings, name, assignment, after) for name in readings
        )
        total += weight
        in_event += weight * any(assignment[name] == state for name, state in terms)
        for pair in assignment.items():
            weights[pair] += weight
    return total, {pair: weight / total for pair, weight in weights.items()}, in_event / total


def group_by_state(causes):
    """Key an explanation's cause posteriors by (cause, state), like compute_brute_force."""
    return {
        (name, state): p
        for name, probability in causes.items()
        for state, p in (
            probability.items() if isinstance(probability, dict) else [(True, probability)]
        )
    }
