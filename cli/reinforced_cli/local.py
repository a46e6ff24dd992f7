"""Commands that need no service."""

import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from traceback import format_exc

import click

from reinforced.environments.catalogue import bundled_id
from reinforced.environments.code import register
from reinforced.settings import Settings, entries
from reinforced.spec import limits
from reinforced_cli.code import loaded
from reinforced_cli.documents import Document, read_assignments
from reinforced_cli.errors import Exit, Failure, needs_extra
from reinforced_cli.reports import say_metrics, score_text
from reinforced_cli.terminal import json_option, say, say_json, say_table

module_option = click.option(
    "--module",
    "modules",
    multiple=True,
    help="A module that registers environments, besides REINFORCED_ENV_MODULES. Repeatable.",
)
code_option = click.option("--code", metavar="PATH", help="The file or folder that holds the environment.")


def _assignments(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> Document:
    try:
        return read_assignments(given)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


kwarg_option = click.option(
    "--env-kwarg",
    "env_kwargs",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_assignments,
    help="An argument of the environment. Repeatable.",
)


@click.command()
@click.option("--data-dir", type=Path, help="The service's data folder.")
def token(data_dir: Path | None) -> None:
    """Print the shared token of the service on this machine. It may read and train."""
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
@kwarg_option
@code_option
@module_option
@json_option
def evaluate(
    path: Path,
    sample: bool,
    env_kwargs: Document,
    code: str | None,
    modules: tuple[str, ...],
    as_json: bool,
    **which: int,
) -> None:
    """Score a downloaded policy in Gymnasium. PATH is policy.onnx or its folder."""
    with needs_extra("agent"):
        from reinforced.agent.errors import EnvError
        from reinforced.evaluate import evaluate, evaluate_random
        from reinforced.policy import load_policy
    _register(modules)
    try:
        policy = load_policy(path)
    except ValueError as error:
        raise Failure(f"{path}: {error}") from None
    mode, random = "sampled" if sample else "greedy", None
    if code and not policy.description.get("code"):
        raise Failure(
            f"this policy was trained on {policy.description['env']}, without code; leave out --code"
        )
    with redirect_stdout(sys.stderr), loaded(code, policy.description["env"], policy.description.get("code")):
        try:
            score = evaluate(policy, sample=sample, env_kwargs=env_kwargs, **which)
        except EnvError as error:
            raise Failure(f"{error}\n{error.traceback or ''}".rstrip(), Exit.FAILED) from None
        with suppress(EnvError):
            random = evaluate_random(policy, env_kwargs=env_kwargs, **which)
    if as_json:
        say_json(dict(score) | {"random": random})
        return
    scores = {mode: score, "random": random}
    for name, each in scores.items():
        say(f"{policy.description['env']}, {name}: {score_text(each) if each else 'the environment failed'}")
    say_metrics(scores)


@click.command()
@click.argument("env")
@kwarg_option
@code_option
@module_option
@json_option
def check(env: str, env_kwargs: Document, code: str | None, modules: tuple[str, ...], as_json: bool) -> None:
    """Try an environment here, as a job would. Only what would spoil training fails."""
    with needs_extra("agent"):
        from reinforced.environments.check import check
    _register(modules)
    env = bundled_id(env) if code else env
    with redirect_stdout(sys.stderr), loaded(code, env):
        findings = check(env, env_kwargs)
    if as_json:
        say_json([found._asdict() for found in findings])
    else:
        rows = (
            ["warning" if found.warning else "ok" if found.ok else "failed", found.name, found.detail]
            for found in findings
        )
        say_table(["STATUS", "CHECK", "DETAIL"], rows)
    if not all(found.ok for found in findings):
        raise click.exceptions.Exit(Exit.FAILED)


def _register(modules: tuple[str, ...]) -> None:
    if modules:
        sys.path.append("")  # a module named by hand is often a file in this folder
    for name in entries(",".join([Settings().env_modules, *modules])):
        try:
            with redirect_stdout(sys.stderr):
                register(name)
        except ImportError as error:
            raise Failure(
                f"cannot import {name}: {error}; give a module's dotted name, found through PYTHONPATH"
            ) from None
        except Exception:
            raise Failure(f"cannot import {name}:\n{format_exc().rstrip()}", Exit.FAILED) from None
