"""Suggestions from a few `false` labels, on timelines of one small preset home."""

import pytest

from edged.analysis.learn import learn
from edged.analysis.scoring.score import replay_alerts
from edged.analysis.suggestions.journal import (
    apply_suggestion,
    list_applied_suggestions,
    revert_suggestion,
)
from edged.analysis.suggestions.search import find_suggestions
from edged.config.load import load_home, parse_home
from edged.config.values import DAY, HOUR, MINUTE
from edged.engine.messages import Label, Message
from edged.errors import InputError
from tests.support.false_alarms import (
    HOME,
    PET,
    START,
    SUN,
    VACUUM,
    build_history,
    build_labels,
    build_trips,
)

BURGLARY = [("front_door", 0, 8), ("hall", 10, 30), ("lounge", 60, 30)]
WALK = [("hall", 0, 30), ("lounge", 60, 30)]


def suggest(episodes, labels=None, text=HOME, mode="armed_away", alert="intruder"):
    labels = build_labels(episodes, f"not {alert}") if labels is None else labels
    return find_suggestions(text, "home", build_history(episodes, mode), labels)


def learn_episodes(episodes, labels=None, text=HOME, mode="armed_away", alert="intruder"):
    labels = build_labels(episodes, f"not {alert}") if labels is None else labels
    return learn(text, "home", build_history(episodes, mode), labels)


def get_delay(text, alarms, hour, mode="armed_away", alert="intruder"):
    """Return the seconds from the start of `alarms` to the alert, or None."""
    history = build_history([(hour * HOUR, alarms)], mode)
    incidents = replay_alerts(parse_home(text), history)[alert].incidents
    return incidents[0, 0] - START - hour * HOUR if len(incidents) else None


def test_a_pet_is_suggested_with_its_evidence_and_price():
    (suggestion,) = suggest(PET).suggestions
    assert (suggestion.title, suggestion.evidence, suggestion.price) == (
        "Probably a pet",
        "5 false alerts in 4 days, all motion with no door. This would have stopped all 5.",
        "Motion alone would no longer alert while away; doors, windows and glass still do.",
    )
    assert [(change.path, change.after) for change in suggestion.changes] == [(("pets",), True)]
    assert suggestion.regressions
    assert all("no entry seen" in case.describe() for case in suggestion.regressions)


@pytest.mark.parametrize(
    ("episodes", "expected_name", "expected_sensors", "hour"),
    [(SUN, "sun", {"lounge"}, 14), (VACUUM, "robot_vacuum", {"hall", "lounge"}, 11)],
)
def test_a_scheduled_cause_exempts_only_its_sensors_and_hours(
    episodes, expected_name, expected_sensors, hour
):
    learned = learn_episodes(episodes)
    sensors = learned.home.sensors
    assert {name for name in sensors if expected_name in sensors[name].detects} == expected_sensors
    alarms = episodes[0][1]
    assert get_delay(HOME, alarms, hour) and get_delay(learned.text, alarms, hour) is None
    assert get_delay(learned.text, alarms, 20) == get_delay(HOME, alarms, 20)
    for other in (BURGLARY, build_trips("office", 3)):
        assert get_delay(learned.text, other, hour) == get_delay(HOME, other, hour) is not None


def test_learning_writes_overrides_and_a_sensor_added_later_is_guarded():
    text = learn_episodes(SUN).text
    assert "# by the stairs" in text and "backstop_rules" not in text and "intruder" not in text
    added = (
        "  cellar: {kind: motion, topic: cellar}\n  back_door: {kind: contact, topic: back_door}\n"
    )
    extended = text.replace("sensors:\n", f"sensors:\n{added}")
    assert get_delay(extended, build_trips("cellar", 3), 14)
    assert get_delay(extended, [("back_door", 0, 8)], 14)


def test_two_causes_get_separate_suggestions():
    report = suggest(sorted(SUN + VACUUM))
    assert {suggestion.name for suggestion in report.suggestions} == {"sun", "robot_vacuum"}


def test_pairs_of_similar_times_do_not_hide_a_pet():
    times = ((0, 9), (0, 15.2), (1, 12.5), (1, 14.95), (2, 9.3))
    (suggestion,) = suggest([(day * DAY + hour * HOUR, WALK) for day, hour in times]).suggestions
    assert suggestion.name == "pet"


def test_hours_may_span_midnight():
    times = [DAY * day + (23.5 + 0.25 * day) * HOUR for day in range(5)]
    text = learn_episodes([(time, build_trips("lounge", 3)) for time in times]).text
    assert get_delay(text, build_trips("lounge", 3), 24.1) is None
    assert get_delay(text, build_trips("lounge", 3), 12)


def test_a_home_without_the_preset_gets_an_ordinary_cause():
    sensors = "".join(
        f"  {name}: {{kind: {kind}, topic: {name}, false_alarm: {{every: {every}}},\n"
        "    detects: {intruder: 0.6, resident: 0.6}}\n"
        for name, kind, every in (
            ("hall", "motion", "60d"),
            ("lounge", "motion", "60d"),
            ("front_door", "contact", "20y"),
        )
    )
    text = (
        "timezone: UTC\ncontext:\n  panel: {topic: panel}\ncauses:\n  intruder: {every: 30y}\n"
        "  resident: {prior: 0.9, when: [{if: {panel: armed_away}, prior: 0}]}\n"
        f"sensors:\n{sensors}alerts:\n  intruder: {{threshold: 0.05}}\n"
    )
    learned = learn_episodes(PET, text=text)
    assert learned.home.sensors["hall"].detects["pet"] == 0.6
    assert get_delay(text, WALK, 9) and get_delay(learned.text, WALK, 9) is None
    assert get_delay(learned.text, BURGLARY, 9) == get_delay(text, BURGLARY, 9) == 0


@pytest.mark.parametrize("label_count", [0, 2])
def test_too_few_labels_change_nothing(label_count):
    learned = learn_episodes(PET, build_labels(PET[:label_count], "not intruder"))
    assert learned.changes == [] and learned.home == parse_home(HOME)
    assert any("needs 3" in note for note in learned.notes) == bool(label_count)


def test_a_burglary_labelled_false_is_not_silenced():
    learned = learn_episodes([*PET[:4], (6 * DAY, BURGLARY)])
    assert learned.home.pets and get_delay(learned.text, BURGLARY, 9) == get_delay(
        HOME, BURGLARY, 9
    )
    assert any("cannot be told from a real event" in note for note in learned.notes)


def test_a_real_incident_that_would_be_lost_is_reported_and_needs_consent(tmp_path):
    labels = build_labels(PET[:4], "not intruder") + build_labels(PET[4:], "intruder")
    report, path = suggest(PET, labels), tmp_path / "home.yaml"
    (suggestion,) = report.suggestions
    assert "2027-01-07 16:00, which is labelled real" in suggestion.regressions[0].describe()
    assert "contradict each other" in report.notes[0]
    assert any(case.time for case in learn_episodes(PET, labels).regressions)
    path.write_text(HOME)
    with pytest.raises(InputError, match="labelled real"):
        apply_suggestion(path, suggestion)
    assert path.read_text() == HOME
    apply_suggestion(path, suggestion, accept_lost_incidents=True)
    assert load_home(path).pets


def test_nothing_is_suggested_if_the_labels_are_nearly_even():
    report = suggest(PET, build_labels(PET[:3], "not intruder") + build_labels(PET[3:], "intruder"))
    assert not report.suggestions and "so that is not suggested" in report.notes[0]


def test_an_incident_labelled_both_ways_gets_a_note():
    report = suggest(PET, build_labels(PET[:1], "intruder") + build_labels(PET, "not intruder"))
    assert "labelled both real and false. The later label, false, is used" in report.notes[0]


@pytest.mark.parametrize(
    ("sensor", "alert", "expected_title"),
    [
        ("landing_smoke", "fire", "Probably shower steam at Landing smoke"),
        ("kitchen_smoke", "fire", "Probably cooking fumes at Kitchen smoke"),
        ("boiler", "carbon_monoxide", "Boiler keeps sounding, and may be right"),
        ("sink", "leak", "Sink keeps getting wet"),
    ],
)
def test_alarms_that_outlast_a_backstop_get_advice_and_no_change(sensor, alert, expected_title):
    episodes = [(day * DAY + 7 * HOUR, [(sensor, 0, 3 * MINUTE)]) for day in range(20)]
    learned = learn_episodes(episodes, mode="disarmed", alert=alert)
    assert [suggestion.title for suggestion in learned.suggestions] == [expected_title]
    assert learned.home == parse_home(HOME)


def test_a_door_that_keeps_tripping_gets_advice_and_no_change():
    learned = learn_episodes([(time, [("front_door", 0, 5)]) for time, _ in PET])
    assert [suggestion.title for suggestion in learned.suggestions] == ["Front door keeps tripping"]
    assert learned.home == parse_home(HOME)


NIGHT_TOAST = [
    (day * DAY + 23.5 * HOUR, [("kitchen_smoke", 0, 30), ("landing_smoke", 10, 15)])
    for day in range(0, 20, 2)
]


def test_rates_are_fitted_by_time_of_day_and_leave_the_fire_and_its_backstop_alone():
    fire = (21 * DAY, [("kitchen_smoke", 0, 900), ("landing_smoke", 30, 900)])  # a wrong label
    learned, original = (
        learn_episodes([*NIGHT_TOAST, fire], mode="disarmed", alert="fire"),
        parse_home(HOME),
    )
    home = learned.home
    assert [suggestion.name for suggestion in learned.suggestions] == ["fire_rates"]
    assert (
        home.causes["cooking"].when[1].every < 10 * DAY < original.causes["cooking"].when[1].every
    )
    assert home.causes["cooking"].when[0].prior == 0 and home.causes["cooking"].lasts < 60
    assert (home.causes["fire"], home.alerts) == (original.causes["fire"], original.alerts)
    assert all(
        s.detects.get("cooking", 0) <= s.detects.get("fire", 0) for s in home.sensors.values()
    )
    assert get_delay(learned.text, NIGHT_TOAST[0][1], 23.5, "disarmed", "fire") is None
    assert get_delay(learned.text, fire[1], 23.5, "disarmed", "fire") <= 60
    assert learned.regressions and all(case.after for case in learned.regressions)


@pytest.mark.parametrize("revert_order", [1, -1])
@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
def test_suggestions_are_applied_and_reverted_one_by_one(tmp_path, revert_order, line_ending):
    path, original = tmp_path / "home.yaml", HOME.replace("\n", line_ending).encode()
    path.write_bytes(original)
    path.chmod(0o640)
    suggestions = suggest(sorted(SUN + VACUUM)).suggestions
    for suggestion in suggestions:
        apply_suggestion(path, suggestion)
    assert [entry.id for entry in list_applied_suggestions(path)] == [s.id for s in suggestions]
    assert not suggest(sorted(SUN + VACUUM), text=path.read_text()).suggestions
    first, second = suggestions[::revert_order]
    revert_suggestion(path, first.id)
    assert {first.name, second.name} & load_home(path).causes.keys() == {second.name}
    revert_suggestion(path, second.id)
    assert (path.read_bytes().rstrip(), path.stat().st_mode & 0o777) == (original.rstrip(), 0o640)
    assert list(tmp_path.iterdir()) == [path]


def test_fitted_rates_are_reverted_to_the_preset(tmp_path):
    (path := tmp_path / "home.yaml").write_text(HOME)
    (suggestion,) = suggest(NIGHT_TOAST, mode="disarmed", alert="fire").suggestions
    revert_suggestion(path, apply_suggestion(path, suggestion).id)
    assert path.read_text().rstrip() == HOME.rstrip()


def test_an_edit_of_the_same_key_is_never_overwritten(tmp_path):
    (path := tmp_path / "home.yaml").write_text(HOME)
    (suggestion,) = suggest(SUN).suggestions
    apply_suggestion(path, suggestion)
    path.write_text(edited := path.read_text().replace("sun: 0.5", "sun: 0.4"))
    for action, argument in ((revert_suggestion, suggestion.id), (apply_suggestion, suggestion)):
        with pytest.raises(InputError, match="has changed since"):
            action(path, argument)
    assert path.read_text() == edited


def test_the_history_is_not_read_without_a_false_label():
    messages = iter([Message(START, "hall", b"on")])
    report = find_suggestions(HOME, "home", messages, [Label(START, START + 1, "intruder")])
    assert "No incident is labelled false" in report.notes[0] and next(messages)


def test_a_home_that_extends_a_template_gets_overrides_in_its_own_file(tmp_path):
    (template := tmp_path / "_base.yaml").write_text(HOME)
    (path := tmp_path / "flat.yaml").write_text("extends: _base.yaml\n")
    labels = build_labels(SUN, "not intruder")
    report = find_suggestions(path.read_text(), "flat", build_history(SUN), labels, tmp_path)
    applied = apply_suggestion(path, report.suggestions[0])
    assert load_home(path).sensors["lounge"].detects.keys() >= {"sun", "intruder"}
    revert_suggestion(path, applied.id)
    assert (path.read_text().strip(), template.read_text()) == ("extends: _base.yaml", HOME)


def test_false_labels_on_a_limit_or_inactivity_alert_change_nothing():
    text = HOME + (
        "  freezer: {kind: limit, topic: freezer, above: -10, for: 1min}\n"
        "  idle: {kind: inactivity, sensors: [hall], for: 12h}\n"
    )
    warm = [
        Message(START + day * DAY + t, "freezer", v)
        for day in (1, 2)
        for t, v in ((0, b"0"), (900, b"-20"))
    ]
    messages = sorted(build_history(PET, "disarmed") + warm, key=lambda message: message.time)
    labels = [Label(START, START + 4 * DAY, f"not {name}") for name in ("freezer", "idle")]
    learned = learn(text, "home", messages, labels)
    assert learned.home == parse_home(text)
