import pytest

from edged.config.load import home_from_data
from tests.support.scenarios import SUITE, build_home_data, find_failures, replay_scenario


@pytest.mark.parametrize("scenario", SUITE["scenarios"], ids=lambda scenario: scenario["name"])
def test_a_handwritten_preset_home_passes(scenario):
    house = SUITE["houses"][scenario["house"]]
    home = home_from_data(build_home_data(house["devices"], pets="--pets" in house["options"]))
    published = replay_scenario(home, house["devices"], scenario)
    assert find_failures(scenario["expected"], published) == []
