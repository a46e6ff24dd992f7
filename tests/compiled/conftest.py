import pytest

from reinforced.environments.code import CACHE_VARIABLE


@pytest.fixture(autouse=True)
def _cache(tmp_path_factory, monkeypatch):
    """What an earlier run compiled must not stand in for compiling."""
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path_factory.getbasetemp() / "compiled"))
