from pydantic import Field

from lamarck_ledger.dollars import Dollars
from lamarck_ledger.settings import Section


class PopulationSettings(Section):
    seed: Dollars | None = Field(None, description="What a newborn starts with.")
