"""Makes a folder read-only after it has been filled, which no mount can do without privileges."""

import ctypes
import os
import struct

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # on x86-64 and arm64 alike
_ASK_VERSION = _PATH_BENEATH = 1
_GUARDS_TRUNCATION = 3  # the version of Linux 6.2
# Writing, truncating, and making, moving or removing an entry of any kind.
_CHANGES = 0x7FF2
_LIBC = ctypes.CDLL(None, use_errno=True)


def freeze(top_folder: bytes) -> None:
    """For this thread and all that it starts, for good. Does nothing on a kernel that cannot."""
    try:
        if _call(_CREATE_RULESET, 0, 0, _ASK_VERSION) < _GUARDS_TRUNCATION:
            return
    except OSError:
        return
    ruleset = _call(_CREATE_RULESET, struct.pack("=Q", _CHANGES), 8, 0)
    # Landlock can only allow, so every other folder is named.
    for entry in list(os.scandir(b"/")):
        if entry.path != top_folder and entry.is_dir(follow_symlinks=False):
            folder = os.open(entry.path, os.O_PATH)
            _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", _CHANGES, folder), 0)
            os.close(folder)
    _call(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _call(*arguments: int | bytes) -> int:
    result: int = _LIBC.syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), "Landlock refused")
    return result
