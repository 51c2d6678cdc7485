"""A crash rolls the id counters back, and a broker may then deliver in another order."""

from tests.support.engine_harness import create_quiet_house


def get_first_alert_id(**payloads):
    timeline = create_quiet_house(mode="away")
    timeline.engine.epoch = "5e1f00"
    return timeline.at(600, **payloads).at(700).alerts[0]["id"]


def test_an_alert_that_is_raised_again_has_the_same_id():
    assert get_first_alert_id(hall="on") == get_first_alert_id(hall="on")


def test_alerts_of_different_sensors_never_share_an_id():
    assert get_first_alert_id(hall="on") != get_first_alert_id(kitchen="on")


def test_alerts_in_different_contexts_never_share_an_id():
    assert get_first_alert_id(hall="on") != get_first_alert_id(stove="on", hall="on")
