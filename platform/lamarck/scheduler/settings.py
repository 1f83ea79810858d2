from pydantic import Field

from lamarck_ledger.settings import Section


class SchedulerSettings(Section):
    concurrency: int = Field(4, ge=1, le=256, description="Episodes that may run at once.")
