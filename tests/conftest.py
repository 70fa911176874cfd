import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public test data, which is not part of the repository."""
    folder = os.environ.get("BENCHGATE_TEST_DATA")
    if not folder:
        pytest.skip("BENCHGATE_TEST_DATA does not name the folder of public test data")
    assert Path(folder).is_dir(), f"BENCHGATE_TEST_DATA is {folder}, which is no folder"
    return Path(folder).resolve()
