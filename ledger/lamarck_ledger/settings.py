"""The base of every section of lamarck.yaml."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    # A misspelt key is refused: ignoring it could silently leave a cap unset.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
