"""Settings, read from `REINFORCED_*` environment variables."""

import os
import re
from pathlib import Path
from typing import Self

from pydantic import Field, PositiveFloat, PositiveInt, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from reinforced.spec import limits

_URL_FORMS = {
    "database_url": (r"(postgres|postgresql|sqlite)(\+\w+)?://", "postgresql://user:password@host/name"),
    "broker_url": (r"(rediss?|redis\+socket)://", "redis://:password@host:6379/0"),
    "artifacts_url": (r"s3://.|(?!.*://)", "s3://bucket/prefix, or the path of a folder"),
}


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

    url: str = "http://127.0.0.1:8000"
    """Where clients find the API."""
    token: str | None = Field(None, repr=False)
    """The bearer token. Without it, the one in the data folder."""
    data_dir: Path = Field(default_factory=_user_data_dir)
    """Holds the token and whichever of the database, the broker and the artifacts has no URL."""
    database_url: str | None = Field(None, repr=False)
    """`postgresql://user:password@host/name`. Without it, SQLite."""
    broker_url: str | None = Field(None, repr=False)
    """`redis://host`. Without it, a named pipe."""
    artifacts_url: str | None = Field(None, repr=False)
    """`s3://bucket/prefix`, with the usual `AWS_*` variables, or a folder."""

    max_queued_jobs: PositiveInt = 100_000
    """Submissions that would make the queue longer are refused."""
    max_job_seconds: PositiveFloat = limits.MAX_SECONDS + 24 * 3600
    """A job that has run for this long fails. The default leaves the longest `max_seconds` a day's margin."""
    retention_days: PositiveFloat | None = None
    """Delete jobs this long after they finish. Without it, they are kept."""

    env_modules: str = ""
    """Comma-separated modules that register the operator's own environments."""
    cores: PositiveInt | None = None
    """Cores that a worker gives each job. Without it, all that its container may use."""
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

    @field_validator("database_url", "broker_url", "artifacts_url")
    @classmethod
    def _supported(cls, url: str | None, info: ValidationInfo) -> str | None:
        pattern, example = _URL_FORMS[str(info.field_name)]
        if url is not None and not re.match(pattern, url):
            raise ValueError(f"should look like {example}")
        return url

    @classmethod
    def at(cls, data_dir: Path | None) -> Self:
        """With another data folder, if one is given."""
        return cls(data_dir=data_dir) if data_dir else cls()

    @property
    def token_file(self) -> Path:
        return self.data_dir / "token"

    def find_token(self) -> str | None:
        """The token that is set, or else the one that `reinforced serve` left in the data folder."""
        if self.token or not self.token_file.exists():
            return self.token
        return self.token_file.read_text(encoding="utf-8").strip() or None
