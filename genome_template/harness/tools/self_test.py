import os

from processes import run
from session import Session

NEEDS = "LAMARCK_SELFTEST"


def self_test(session: Session) -> str:
    """Test your harness as it now stands, free of charge, and show any failure."""
    if session.wake.selftest:
        return "This is already a self-test."
    run(["sh", "-c", os.environ["LAMARCK_SELFTEST"]], session.time_limit(60)).checked()
    return "The self-test passed."
