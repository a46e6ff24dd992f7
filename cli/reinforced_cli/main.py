"""The `reinforced` command."""

from importlib import import_module

import click

# A command's module is imported when the command is run, so that none pays for another's libraries.
HOMES = {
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
            return None
        module = import_module(f"reinforced_cli.{HOMES[cmd_name]}")
        commands = (value for value in vars(module).values() if isinstance(value, click.Command))
        return next(command for command in commands if command.name == cmd_name)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="reinforced")
def main() -> None:
    """Train policy-gradient agents: submit a job, watch it, download the policy."""
