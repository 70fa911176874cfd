import pytest

from tests.store.servers import isolate


@pytest.fixture(autouse=True)
def _only_test_credentials(monkeypatch):
    isolate(monkeypatch)
