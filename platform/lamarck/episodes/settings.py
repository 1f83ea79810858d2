from pydantic import Field

from lamarck_ledger.settings import Section


class HarnessSettings(Section):
    auto_apply_patches: bool = Field(
        True, description="Install agents' edits to their harness. When off, edits wait for you."
    )
    selftest_seconds: float = Field(
        30, gt=0, le=600, description="How long an edited harness has to pass its self-test."
    )
