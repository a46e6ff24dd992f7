import pytest
import sqlalchemy as sa
from pydantic import ValidationError

from reinforced.settings import Settings


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("broker_url", "redis://:Part/Two@host"),
        ("broker_url", "rediss://user:Part#Two@host:6379/0"),
        ("broker_url", "redis://:Part?Two@host"),
        ("broker_url", "redis://:[Part]Two@host"),
        ("database_url", "postgresql://user:Part@Two/Three@host/name"),
        ("artifacts_url", "s3://key:Part/Two@bucket"),
        ("url", "http://user:Part/Two@host"),
    ],
)
def test_a_password_that_would_be_cut_short_is_refused_and_not_shown(name, url):
    with pytest.raises(ValidationError, match="password") as refusal:
        Settings(**{name: url})
    assert "Part" not in str(refusal.value)
    assert "Two" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("broker_url", "redis://:Part%2FTwo@host:6379/0"),
        ("broker_url", "redis://:secret@[::1]:6379/0"),
        ("broker_url", "redis+socket:///run/redis@6.sock"),
        ("database_url", "postgresql://user@server:secret@host:5432/name"),
        ("database_url", "sqlite:////data/me@home/jobs.db"),
        ("artifacts_url", "s3://bucket/me@home"),
        ("artifacts_url", "/data/me@home"),
    ],
)
def test_other_urls_are_taken(name, url):
    assert getattr(Settings(**{name: url}), name) == url


def test_a_slash_in_the_databases_password_is_read_as_part_of_it():
    url = sa.make_url(Settings(database_url="postgresql://user:Part/Two@host/name").database_url)
    assert (url.password, url.host, url.database) == ("Part/Two", "host", "name")
