"""The scenario suite, in the homes that `edged init` generates."""

from functools import cache

import pytest

from edged.config.load import parse_home
from edged.interop.generator.home import generate_home
from tests.support.scenarios import SUITE, find_failures, replay_scenario
from tests.support.zigbee_fixtures import build_house_inventory


@cache
def generate_scenario_home(house_name):
    house = SUITE["houses"][house_name]
    home = generate_home(build_house_inventory(house["devices"]), pets="--pets" in house["options"])
    return parse_home(home.to_yaml() + "timezone: UTC\n")


@pytest.mark.parametrize("scenario", SUITE["scenarios"], ids=lambda scenario: scenario["name"])
def test_a_generated_home_passes(scenario):
    devices = SUITE["houses"][scenario["house"]]["devices"]
    published = replay_scenario(generate_scenario_home(scenario["house"]), devices, scenario)
    assert find_failures(scenario["expected"], published) == []
