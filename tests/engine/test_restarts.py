from random import Random

import pytest

from tests.engine.test_incidents import CONFIRMING
from tests.support.engine_harness import CASES, HOUSE, EngineHarness, create_quiet_house


def test_a_restart_does_not_disarm_the_house():
    timeline = create_quiet_house(mode="away").restart(500).resume()
    assert timeline.at(600, door="open", motion="on").alerts


def test_a_restart_keeps_the_exit_delay():
    timeline = create_quiet_house(mode="home").at(10, mode="away").restart(15).resume()
    assert not timeline.at(20, door="open", motion="on").at(40, motion="off").at(900).alerts


def test_a_backstop_that_fell_due_while_down_is_late():
    timeline = create_quiet_house(stove="on").at(10, kitchen="on").restart(200).resume()
    assert [(alert["reason"], alert["late"]) for alert in timeline.alerts] == [("backstop", True)]


def test_a_disarm_in_the_backlog_comes_before_the_entry_delay_runs_out():
    timeline = create_quiet_house(CONFIRMING, mode="away").at(10, door="open", motion="on")
    assert not timeline.restart(200).at(200, mode="home").resume().at(900).alerts


def test_an_entry_delay_that_ran_out_while_down_still_alerts():
    timeline = create_quiet_house(CONFIRMING, mode="away").at(10, door="open", motion="on")
    timeline.at(15, motion="off").restart(9000).at(9000, kitchen="off").resume()
    assert [(alert["alert"], alert["late"]) for alert in timeline.alerts] == [("intruder", True)]


def test_an_alarm_and_its_clear_in_the_backlog_still_alert():
    timeline = create_quiet_house().restart(500).at(500, floor="wet").at(500, floor="dry").resume()
    assert [(alert["alert"], alert["late"]) for alert in timeline.alerts] == [("leak", True)]


@pytest.mark.parametrize(("order", "alerts"), [(["mode", "pir"], 0), (["pir", "mode"], 1)])
def test_in_a_backlog_only_motion_before_the_disarm_is_a_burglar(order, alerts):
    timeline = EngineHarness("""
        context: {mode: {topic: mode}}
        causes: {burglar: {prior: 1e-6, when: [{if: {mode: away}, prior: 0.01}]}}
        sensors: {pir: {topic: pir, detects: {burglar: 0.9}, false_alarm: {prior: 0.001}}}
        alerts: {burglar: {threshold: 0.5}}
    """).at(0, mode="away")
    timeline.restart(3600)
    for topic in order:
        timeline.send(3600, topic, "home" if topic == "mode" else "on")
    assert len(timeline.resume().at(3700).alerts) == alerts


def test_a_long_outage_ends_in_one_reminder():
    timeline = create_quiet_house().at(10, floor="wet").restart(50_000).resume().at(50_100)
    assert [reason for *_, reason in timeline.alert_log] == ["threshold", "reminder"]


def test_an_edited_home_keeps_its_open_incident():
    edited = HOUSE.replace("leak: 0.9", "leak: 0.8").replace("camera", "porch")
    timeline = (
        create_quiet_house()
        .at(10, floor="wet")
        .restart(20, edited.replace("d: porch", "d: camera"))
    )
    assert timeline.resume().get_state("leak")["incident"] == timeline.alerts[0]["incident"]
    assert len(timeline.alerts) == 1


def test_tracked_beliefs_survive():
    text = (CASES / "homes/pump.yaml").read_text()
    steady, restarted = (EngineHarness(text).send(0, "pump/vibration", "on") for _ in range(2))
    for timeline in (steady, restarted):
        timeline.send(130, "pump/vibration", "off")
    restarted.restart(250).resume()
    assert restarted.compute_posterior("cavitating") == steady.at(250).compute_posterior(
        "cavitating"
    )


def generate_random_day(rng, count=120):
    values = dict.fromkeys(("kitchen", "hall", "floor", "door", "motion", "camera", "stove"))
    values = dict.fromkeys(values, ("on", "off", "off", "unavailable"))
    values |= {"mode": ("home", "away"), "heat": (20, 20, 70)}
    time = 0
    for _ in range(count):
        time += rng.choice([1, 7, 40, 200, 1000])
        topic = rng.choice(list(values))
        yield time, topic, rng.choice(values[topic])


@pytest.mark.parametrize("seed", range(10))
def test_restarts_between_messages_change_no_posterior_or_incident(seed):
    rng = Random(seed)
    steady, restarted = create_quiet_house(CONFIRMING), create_quiet_house(CONFIRMING)
    for time, topic, payload in generate_random_day(rng, 60):
        steady.send(time, topic, payload)
        restarted.send(time, topic, payload)
        if rng.random() < 0.3:
            restarted.restart(time).resume()
        for alert in steady.home.alerts:
            assert restarted.compute_posterior(alert) == pytest.approx(
                steady.compute_posterior(alert), rel=1e-9
            )
            assert restarted.get_state(alert)["incident"] == steady.get_state(alert)["incident"]
    assert [a["id"] for a in restarted.alerts] == [a["id"] for a in steady.alerts]
    assert steady.alerts


@pytest.mark.parametrize("seed", range(10))
def test_timers_miss_nothing_that_evaluating_every_second_finds(seed):
    lazy, eager = create_quiet_house(CONFIRMING), create_quiet_house(CONFIRMING)
    second = 0
    for time, topic, payload in generate_random_day(Random(seed), 25):
        while second < time - 1:
            second += 1
            for component in eager.at(second - 0.5).engine.state.components:
                if component.findings:
                    eager.engine.state.scheduler.schedule(component, second, 0)
                    component._next_evaluation_at = second
        eager.send(time, topic, payload)
        lazy.send(time, topic, payload)
    assert [alert_log[1:] for alert_log in lazy.alert_log] == [
        alert_log[1:] for alert_log in eager.alert_log
    ]
    assert [time for time, *_ in lazy.alert_log] == pytest.approx(
        [t for t, *_ in eager.alert_log], abs=1
    )


def test_a_live_report_amid_the_retained_messages_does_not_hurry_them():
    timeline = create_quiet_house(mode="away").restart(100).at(100, True, motion="on", camera="on")
    assert not timeline.at(100, heat=21).at(100, True, mode="home").resume().at(900).alerts


@pytest.mark.parametrize("live", [{"heat": 21}, {"floor": "dry"}, {"floor": "wet"}])
def test_a_retained_alarm_is_not_lost_to_a_live_report(live):
    timeline = create_quiet_house().restart(100).at(100, True, floor="wet").at(100, **live).resume()
    assert timeline.alert_log == [(100, "leak", "threshold")]
    assert timeline.get_reading("floor") == ("clear" if live.get("floor") == "dry" else "alarm")


def test_a_retained_alarm_does_not_outlive_the_retained_clear_of_the_next_connection():
    timeline = create_quiet_house().restart(100).at(100, True, floor="wet").at(100, heat=21)
    assert timeline.at(105, True, floor="dry").resume().get_reading("floor") == "clear"


def test_a_retained_clear_on_one_topic_does_not_end_the_alarm_retained_on_another():
    timeline = create_quiet_house(HOUSE.replace("topic: floor", "topic: [floor, old]")).at(
        10, floor="wet"
    )
    timeline.restart(20).at(20, True, floor="wet", old="dry").resume()
    assert timeline.get_reading("floor") == "alarm"


def test_arming_in_a_long_backlog_gives_no_grace():
    timeline = create_quiet_house(mode="home").restart(5000)
    timeline.at(5000, mode="away", door="open", motion="on").resume()
    assert [(alert["alert"], alert["late"]) for alert in timeline.alerts] == [("intruder", True)]


def test_trips_before_an_arming_in_a_long_backlog_are_the_owners():
    timeline = create_quiet_house(mode="home").restart(5000)
    assert not timeline.at(5000, door="open", motion="on", mode="away").resume().at(5500).alerts


def test_arming_during_a_short_outage_keeps_its_exit_delay():
    timeline = create_quiet_house(mode="home").restart(5).at(5, mode="away").resume()
    assert not timeline.at(20, door="open", motion="on").at(40, motion="off").at(900).alerts


def test_a_mornings_warming_in_the_backlog_is_no_sudden_rise():
    timeline = create_quiet_house(HOUSE.replace("above: 57", "rise: {by: 8, within: 1min}"))
    timeline.restart(20_000)
    for degrees in range(14, 25):
        timeline.at(20_000 + degrees / 1000, heat=degrees)
    assert timeline.resume().get_reading("heat") == "clear"
    assert timeline.at(20_010, heat=33).get_reading("heat") == "alarm"


def test_a_sudden_rise_across_a_short_outage_counts():
    timeline = create_quiet_house(
        HOUSE.replace("above: 57", "rise: {by: 8, within: 1min}")
    ).restart(10)
    assert timeline.at(10, heat=19).at(10, heat=40).resume().get_reading("heat") == "alarm"


def test_reconnecting_does_not_keep_a_dead_sensor_fresh():
    timeline = create_quiet_house(HOUSE.replace("topic: hall", "topic: hall, stale_after: 1h"))
    for time in (3000, 6000):
        timeline.at(time).engine.pause()
        timeline.at(time, True, hall="off").resume()
    assert timeline.get_health("hall") == "stale"


def test_correcting_a_limit_ends_the_alarm_that_it_raised():
    timeline = create_quiet_house(HOUSE.replace("above: 57", "above: 5")).at(100)
    assert timeline.get_state("fire")["active"]
    assert not timeline.restart(110, HOUSE).resume().get_state("fire")["active"]


def test_correcting_a_doors_polarity_does_not_lose_its_next_opening():
    mended = HOUSE.replace("topic: door", "topic: door, alarm_when: [false]")
    timeline = create_quiet_house(mode="away", door="true").restart(20, mended).resume()
    assert timeline.at(30, door="false", camera="on").alerts


def test_a_reading_that_was_saved_with_no_fingerprint_is_kept():
    timeline = create_quiet_house().at(10, floor="wet")
    del timeline.saved["sensor/floor"]["fingerprint"]
    assert timeline.restart(20).resume().get_reading("floor") == "alarm"


def test_the_saved_fingerprint_never_changes():
    assert create_quiet_house().saved["sensor/heat"]["fingerprint"] == 591540521
