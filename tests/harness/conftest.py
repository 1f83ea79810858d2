import pytest

from tests.harness.rig import Alone


@pytest.fixture
def alone(tmp_path):
    return Alone(tmp_path / "genome")
