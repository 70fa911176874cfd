import pytest

from tests.store.servers import isolate


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes over ten seconds; leave out with -m 'not slow'")


@pytest.fixture(autouse=True)
def _only_test_credentials(monkeypatch):
    isolate(monkeypatch)
