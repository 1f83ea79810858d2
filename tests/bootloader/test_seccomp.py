"""The filter's numbers, against the kernel's headers. Conformance shows that the filter bites."""

import re
from pathlib import Path

import pytest

from lamarck_boot import seccomp

HEADERS = ("x86_64-linux-gnu/asm/unistd_64.h", "asm-generic/unistd.h")
CALLS = {
    **seccomp._FORBIDDEN,
    **seccomp._ABSENT,
    **seccomp._UNWATCHABLE,
    **seccomp._AIMED,
    "clone": seccomp._CLONE,
    "prlimit64": seccomp._PRLIMIT,
    "setpriority": seccomp._SETPRIORITY,
    "socket": seccomp._SOCKET,
}


@pytest.mark.parametrize("column", range(2), ids=list(seccomp.MACHINES))
def test_each_call_has_the_kernels_number(column):
    header = Path("/usr/include", HEADERS[column])
    if not header.exists():
        pytest.skip(f"{header} is not installed")
    numbers = dict(re.findall(r"#define __NR_(\w+)\s+(\d+)", header.read_text()))
    assert {name: pair[column] for name, pair in CALLS.items()} == {
        name: int(numbers[name]) for name in CALLS
    }
