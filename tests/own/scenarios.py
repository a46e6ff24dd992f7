"""An operator's module that reads its settings from the files beside it."""

import json
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import gymnasium

from tests.own.kinds import Doors

HERE = Path(__file__).parent


class Scenario(Doors):
    def __init__(self, scenario="train"):
        found = spec_from_file_location("config", HERE / scenario / "config.py")
        self.config = module_from_spec(found)
        found.loader.exec_module(self.config)

    def prize(self, door):
        return self.config.WAGE


gymnasium.register("Scenario-v0", Scenario, max_episode_steps=json.loads((HERE / "limit.json").read_text()))
