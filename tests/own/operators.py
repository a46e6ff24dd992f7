"""An operator's module, which the tests copy and edit."""

import ctypes
import logging
import sys
import time
import warnings

import gymnasium

from tests.own.kinds import Doors

WAGE = 1.0


class Wages(Doors):
    def __init__(self, pause=0.0, bonus=0.0, chatter=0):
        self.pause, self.bonus, self.chatter = pause, bonus, chatter

    def prize(self, door):
        time.sleep(self.pause)
        for _ in range(self.chatter):
            print("chatter", "x" * 2000)
        return WAGE + self.bonus

    def notes(self):
        return {"=cost": self.bonus, "cost_count": 2} | ({"rare": 1} if self.lit == 0 else {})


class Talker(Doors):
    def __init__(self):
        print("printed \x1b[31m\0 \udc80")
        print("10%\r50%\r100%", file=sys.stderr)
        warnings.warn("warned", stacklevel=1)
        logging.getLogger("talker").info("logged")
        ctypes.CDLL(None).puts(b"from C")

    def close(self):
        print("unfinished", end="")


gymnasium.register("Wages-v0", Wages)
gymnasium.register("Talker-v0", Talker)
gymnasium.register("Spoiler-v0", "tests.own.kinds:ChangesSettings")
gymnasium.register("Shared-v0", "tests.own.kinds:SharedWorld")
