"""Settings, read from `REINFORCED_*` environment variables."""

import os
import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from reinforced.spec import limits


def _form(pattern: str, example: str) -> AfterValidator:
    def check(url: str) -> str:
        if not re.match(pattern, url):
            raise ValueError(f"should look like {example}")
        return url

    return AfterValidator(check)


def _whole_password(cut_short: str) -> AfterValidator:
    """A parser that ends a password early takes a part of it for the host or the port, and prints that."""

    def check(url: str) -> str:
        if re.search(cut_short, url):
            raise ValueError("its password needs percent-encoding: write / as %2F, @ as %40, and so on")
        return url

    return AfterValidator(check)


_STANDARD_PASSWORD = _whole_password(r"://[^/?#\[]*:[^/?#]*[/?#\[\]].*@")

_DatabaseUrl = Annotated[
    str,
    _form(r"(postgres|postgresql|sqlite)(\+\w+)?://", "postgresql://user:password@host/name"),
    _whole_password(r"://[^:/]*:[^@]*@[^?]*@"),  # SQLAlchemy reads it up to the first @, slashes and all
]
_BrokerUrl = Annotated[
    str, _form(r"(rediss?|redis\+socket)://", "redis://:password@host:6379/0"), _STANDARD_PASSWORD
]
_ArtifactsUrl = Annotated[
    str,
    _form(r"s3://[^/:@]+(/|$)|(?!.*://)", "s3://bucket/prefix, with no password, or the path of a folder"),
]


def _user_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share", "reinforced")


class Settings(BaseSettings):
    """URLs and the token may hold secrets, so they stay out of `repr` and of validation errors."""

    model_config = SettingsConfigDict(
        env_prefix="REINFORCED_",
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
        str_strip_whitespace=True,
        use_attribute_docstrings=True,
    )

    url: Annotated[str, _STANDARD_PASSWORD] = "http://127.0.0.1:8000"
    """Where clients find the API."""
    token: str | None = Field(None, repr=False)
    """A client's bearer token, and the API's shared one. Without it, one in the data folder."""
    data_dir: Path = Field(default_factory=_user_data_dir)
    """Holds the token and whichever of the database, the broker and the artifacts has no URL."""
    database_url: _DatabaseUrl | None = Field(None, repr=False)
    """`postgresql://user:password@host/name`. Without it, SQLite."""
    broker_url: _BrokerUrl | None = Field(None, repr=False)
    """`redis://host`. Without it, a named pipe."""
    artifacts_url: _ArtifactsUrl | None = Field(None, repr=False)
    """`s3://bucket/prefix`, with the usual `AWS_*` variables, or a folder."""

    max_queued_jobs: PositiveInt = 100_000
    """Submissions that would make the queue longer are refused."""
    max_job_seconds: PositiveFloat = limits.MAX_SECONDS + 24 * 3600
    """A job that has run for this long fails. The default leaves the longest `max_seconds` a day's margin."""
    retention_days: PositiveFloat | None = None
    """Delete jobs this long after they finish. Without it, they are kept."""

    env_modules: str = ""
    """Comma-separated modules that register the operator's own environments."""
    code_network: bool = False
    """Let code that is sent with a job use the network."""
    code_paths: str = ""
    """Comma-separated files and folders that it may read, besides its own and the system's."""
    code_variables: str = ""
    """Comma-separated names of the worker's environment variables that it gets."""
    cores: PositiveInt | None = None
    """Cores that a worker gives each job. Without it, all that its container may use."""
    gpu: NonNegativeInt | None = None
    """Which of the cards that it can see a worker uses, counting round from 0. Without it, the first."""
    max_memory_mb: PositiveInt | None = None
    """Memory that a job may take. Without it, most of what its container may use."""
    hang_seconds: PositiveFloat = 300
    """A job fails when its environment has not answered for this long."""
    lease_seconds: PositiveFloat = 15
    """A job goes to another worker when its own has been silent for this long."""
    checkpoint_seconds: PositiveFloat = 3
    """Time between checkpoints."""

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().absolute()

    @classmethod
    def at(cls, data_dir: Path | None) -> Self:
        """With another data folder, if one is given."""
        return cls(data_dir=data_dir) if data_dir else cls()

    @property
    def bucket_url(self) -> str | None:
        """None if the artifacts are in a folder."""
        return self.artifacts_url if (self.artifacts_url or "").startswith("s3://") else None

    @property
    def token_file(self) -> Path:
        return self.data_dir / "token"

    @property
    def admin_token_file(self) -> Path:
        """For the owner of the data folder. It has every right."""
        return self.data_dir / "admin-token"

    def find_token(self) -> str | None:
        """The shared token: the one that is set, or else the one that `reinforced serve` made."""
        return self.token or read_token(self.token_file)


def read_token(file: Path) -> str | None:
    return file.read_text(encoding="utf-8").strip() or None if file.exists() else None


def entries(setting: str) -> list[str]:
    """Of a comma-separated list."""
    return list(dict.fromkeys(filter(None, map(str.strip, setting.split(",")))))
