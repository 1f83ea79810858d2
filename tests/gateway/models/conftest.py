import pytest

from tests.support.database import fund
from tests.support.gateway import open_rig


@pytest.fixture
async def unfunded(db, tmp_path):
    async with open_rig(db, tmp_path) as rig:
        yield rig


@pytest.fixture
def rig(unfunded, db):
    fund(db, wallets={"ada": 10 * 10**9, "bob": 10 * 10**9})
    return unfunded
