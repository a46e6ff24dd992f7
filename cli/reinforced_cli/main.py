"""The `reinforced` command."""

from importlib import import_module
from typing import Any

import click

from reinforced.spec.validation import suggest
from reinforced_cli.errors import explained

# A command's module is imported when the command is run, so that none pays for another's libraries.
HOMES = {
    "train": "submit",
    "sweep": "submit",
    "list": "browse",
    "show": "browse",
    "logs": "browse",
    "watch": "manage",
    "download": "manage",
    "edit": "manage",
    "cancel": "manage",
    "delete": "manage",
    "envs": "browse",
    "workers": "browse",
    "evaluate": "local",
    "check": "local",
    "token": "local",
    "tokens": "tokens",
    "serve": "service",
    "api": "service",
    "worker": "service",
    "migrate": "service",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(HOMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in HOMES:
            if ctx.resilient_parsing:  # shell completion
                return None
            ctx.fail(f"no such command {cmd_name!r}; {suggest(cmd_name, HOMES)}")
        module = import_module(f"reinforced_cli.{HOMES[cmd_name]}")
        commands = (value for value in vars(module).values() if isinstance(value, click.Command))
        return next(command for command in commands if command.name == cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        with explained():
            return super().invoke(ctx)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="reinforced")
def main() -> None:
    """Train policy-gradient agents: submit a job, watch it, download the policy.

    Exit codes: 0 succeeded, 1 job failed, 2 bad request, 3 cancelled, 4 service unreachable, 130 interrupted.
    """
