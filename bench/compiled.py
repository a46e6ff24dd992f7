"""Compiled environments of one's own, through the service: `python -m bench.compiled [SECTION ...]`."""

import sys
import time
from collections.abc import Callable

from bench.speed import OTHER_SHAPES, SHAPES, Shape, jax_rate, row, service, steps_per_second, table
from reinforced import Client
from tests.processes import ROOT

# Each one's code, and its plain and compiled forms.
EXAMPLES = {
    "inventory": ("inventory", "inventory:Inventory", "compiled_inventory:CompiledInventory-v0"),
    "Connect Four": ("connect_four.py", "connect_four:PlainConnectFour", "connect_four:ConnectFour"),
    "counters": ("counters.py", "counters:PlainCounters", "counters:Counters"),
}
SHAPE = Shape("", 64, 500, [64, 64], "tanh")


def to_first_update(client: Client, request: dict[str, object], code: str) -> float:
    began = time.perf_counter()
    job = client.submit(request, code=ROOT / "examples" / code)
    while not (now := client.job(job.id)).progress.updates:
        assert now.error is None, now.error
        time.sleep(0.02)
    seconds = time.perf_counter() - began
    client.cancel(job.id)
    return seconds


def examples() -> None:
    table(
        "example", "first job, s", "next, s", "settings", "NumPy, steps/s", "compiled", "ratio", "against JAX"
    )
    with service() as client:
        for name, (code, plain, compiled) in EXAMPLES.items():
            starts = [f"{to_first_update(client, {'env': compiled}, code):.1f}" for _ in range(2)]
            sent = {"code": client.send_code(ROOT / "examples" / code).sha256}
            slow = steps_per_second(client, SHAPE._replace(env=plain, steps=320_000).request("cpu") | sent)
            fast = steps_per_second(client, SHAPE._replace(env=compiled).request("cpu") | sent)
            against = (
                f"{fast / jax_rate(SHAPE._replace(env='Inventory')):.1f}x" if name == "inventory" else ""
            )
            row(
                name, *starts, "large batches", f"{slow:,.0f}", f"{fast:,.0f}", f"{fast / slow:.0f}x", against
            )
            slow = steps_per_second(client, sent | {"env": plain, "stop": {"max_steps": 200_000}})
            fast = steps_per_second(client, sent | {"env": compiled})
            row("", "", "", "defaults", f"{slow:,.0f}", f"{fast:,.0f}", f"{fast / slow:.0f}x", "")


def cores() -> None:
    shapes, rates = [*SHAPES, *OTHER_SHAPES, Shape("CartPole-v1", 16, 1024, [64, 64], "tanh")], []
    for count in 1, 2:
        with service(count) as client:
            rates.append([steps_per_second(client, shape.request("cpu")) for shape in shapes])
    table("environment", "envs x steps", "network", "one core, M/s", "two", "ratio")
    for shape, one, two in zip(shapes, *rates, strict=True):
        row(*shape.cells(), f"{one / 1e6:.2f}", f"{two / 1e6:.2f}", f"{two / one:.2f}x")


SECTIONS: dict[str, Callable[[], None]] = {"examples": examples, "cores": cores}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        SECTIONS[name]()
