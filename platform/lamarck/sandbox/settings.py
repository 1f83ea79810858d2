"""The `sandbox` section of lamarck.yaml."""

from typing import Literal, Self

from pydantic import Field, model_validator

from lamarck_ledger.settings import Section

MEGABYTE = 1024 * 1024


class SandboxSettings(Section):
    driver: Literal["auto", "bubblewrap", "docker", "kubernetes"] = Field(
        "auto", description="What starts sandboxes. `auto` prefers Docker, then bubblewrap."
    )
    wall_clock_seconds: float = Field(
        600, gt=0, le=30 * 86400, description="How long one episode may run."
    )
    memory_mb: int = Field(1024, ge=64, description="Memory for one sandbox, its files included.")
    processes: int = Field(512, ge=16, description="Processes and threads in one sandbox.")
    cpus: float = Field(1.0, ge=0.05, le=1024, description="Cores that one sandbox may keep busy.")
    genome_mb: int = Field(64, ge=1, le=1024, description="The largest genome that is kept.")
    genome_files: int = Field(
        10_000, ge=100, le=100_000, description="The most files that a genome may bring back."
    )
    job_mb: int = Field(256, ge=1, le=2048, description="The size of /job.")
    tmp_mb: int = Field(256, ge=1, description="The size of /tmp.")
    scratch_mb: int | None = Field(
        None,
        ge=0,
        description="The size of each agent's lasting /scratch; 0 for none. Unset: half of "
        "memory_mb, which is also the most.",
    )
    output_kb: int = Field(
        256, ge=1, le=65_536, description="How much is kept of standard output, and of errors."
    )
    checkpoint_seconds: float = Field(
        30, ge=0.1, description="How often a changed genome is saved during an episode."
    )
    limits: Literal["auto", "hard", "watched"] = Field(
        "auto",
        description="bubblewrap's limits: `hard` needs cgroups, `watched` uses a watchdog, "
        "`auto` takes hard ones where the host allows.",
    )
    warm: int = Field(
        2, ge=0, le=256, description="Sandboxes started ahead of need. Each is still used once."
    )
    image: str | None = Field(
        None, description="Your own Docker image, with sh and Python 3.11 or newer."
    )
    base_image: str | None = Field(
        None,
        description="What Lamarck builds its image on. Unset: `lamarck-base` if the engine has "
        "it, else python:3.13-slim.",
    )
    browser: bool = Field(False, description="Build the image with Chromium and Playwright.")
    runtime: str | None = Field(None, description="The Docker runtime; `runsc` is gVisor.")

    @property
    def scratch_cap_mb(self) -> int:
        return self.memory_mb // 2 if self.scratch_mb is None else self.scratch_mb

    @property
    def dependencies_mb(self) -> int:
        return self.memory_mb // 2

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.scratch_cap_mb > self.memory_mb // 2:
            raise ValueError(
                "/scratch is held in memory during a run, so scratch_mb may be at most half of "
                f"memory_mb. Set memory_mb to {2 * self.scratch_cap_mb} or more."
            )
        if self.driver == "bubblewrap" and (self.image or self.runtime):
            raise ValueError("image and runtime are Docker's. Unset them, or set driver to docker.")
        return self
