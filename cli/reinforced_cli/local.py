"""Commands that need no service."""

import sys
from importlib import import_module
from pathlib import Path

import click

from reinforced.settings import Settings
from reinforced.spec import limits
from reinforced_cli.documents import read_assignments
from reinforced_cli.errors import Exit, Failure, needs_extra
from reinforced_cli.reports import score_text
from reinforced_cli.terminal import json_option, say, say_json, say_table

module_option = click.option(
    "--module",
    "modules",
    multiple=True,
    help="A module that registers environments, besides REINFORCED_ENV_MODULES. Repeatable.",
)


@click.command()
@click.option("--data-dir", type=Path, help="The service's data folder.")
def token(data_dir: Path | None) -> None:
    """Print the token of the service on this machine."""
    settings = Settings.at(data_dir)
    if not (found := settings.find_token()):
        raise Failure(f"no token in {settings.data_dir}; `reinforced serve` makes one")
    say(found)


@click.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--episodes", type=click.IntRange(1, limits.MAX_EVALUATION_EPISODES), default=100, show_default=True
)
@click.option("--seed", type=click.IntRange(0, limits.MAX_SEED), default=0, show_default=True)
@click.option("--sample", is_flag=True, help="Sample actions, rather than take the likeliest.")
@module_option
@json_option
def evaluate(
    path: Path, episodes: int, seed: int, sample: bool, modules: tuple[str, ...], as_json: bool
) -> None:
    """Score a downloaded policy in Gymnasium. PATH is policy.onnx or its folder."""
    with needs_extra("agent"):
        from reinforced.evaluate import evaluate
        from reinforced.policy import load_policy
    _register(modules)
    try:
        policy = load_policy(path)
    except ValueError as error:
        raise Failure(f"{path}: {error}") from None
    score = evaluate(policy, episodes=episodes, seed=seed, sample=sample)
    if as_json:
        say_json(score)
    else:
        say(f"{policy.description['env']}, {'sampled' if sample else 'greedy'}: {score_text(score)}")


@click.command()
@click.argument("env")
@click.option("--env-kwarg", "kwargs", metavar="NAME=VALUE", multiple=True, help="Repeatable.")
@module_option
@json_option
def check(env: str, kwargs: tuple[str, ...], modules: tuple[str, ...], as_json: bool) -> None:
    """Try an environment here, and say whether it is valid and repeatable."""
    try:
        env_kwargs = read_assignments(kwargs)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--env-kwarg") from None
    with needs_extra("agent"):
        from reinforced.environments.check import check
    _register(modules)
    findings = check(env, env_kwargs)
    if as_json:
        say_json([{"name": found.name, "ok": found.ok, "detail": found.detail} for found in findings])
    else:
        rows = (["ok" if found.ok else "failed", found.name, found.detail] for found in findings)
        say_table(["STATUS", "CHECK", "DETAIL"], rows)
    if not all(found.ok for found in findings):
        raise click.exceptions.Exit(Exit.FAILED)


def _register(modules: tuple[str, ...]) -> None:
    if modules:
        sys.path.append("")  # a module named by hand is often a file in this folder
    for name in filter(None, map(str.strip, [*Settings().env_modules.split(","), *modules])):
        try:
            import_module(name)
        except ImportError as error:
            raise Failure(
                f"cannot import {name}: {error}; give a module's dotted name, found through PYTHONPATH"
            ) from None
