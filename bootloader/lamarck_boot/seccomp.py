"""The system call filter. The bootloader installs it, so it is the same under every driver."""

import errno
import struct

# Each number is given for (x86-64, arm64), in the order of MACHINES.
MACHINES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_FORBIDDEN = {
    "acct": (163, 89),
    "add_key": (248, 217),
    "bpf": (321, 280),
    "chroot": (161, 51),
    "delete_module": (176, 106),
    "fanotify_init": (300, 262),
    "finit_module": (313, 273),
    "fsconfig": (431, 431),
    "fsmount": (432, 432),
    "fsopen": (430, 430),
    "fspick": (433, 433),
    "init_module": (175, 105),
    "ioprio_set": (251, 30),
    "kexec_file_load": (320, 294),
    "kexec_load": (246, 104),
    "keyctl": (250, 219),
    "mount": (165, 40),
    "mount_setattr": (442, 442),
    "move_mount": (429, 429),
    "open_by_handle_at": (304, 265),
    "open_tree": (428, 428),
    "perf_event_open": (298, 241),
    "pidfd_getfd": (438, 438),
    "pivot_root": (155, 41),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "ptrace": (101, 117),
    "quotactl": (179, 60),
    "reboot": (169, 142),
    "request_key": (249, 218),
    "setns": (308, 268),
    "swapoff": (168, 225),
    "swapon": (167, 224),
    "syslog": (103, 116),
    "umount2": (166, 39),
    "unshare": (272, 97),
    "userfaultfd": (323, 282),
}
# A filter cannot see these calls' arguments. Told that they do not exist, programs use older ones.
_ABSENT = {"clone3": (435, 435), "io_uring_setup": (425, 425)}
# These hold memory that no process is charged for, where a watchdog would not find it.
_UNWATCHABLE = {
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "msgget": (68, 186),
    "semget": (64, 190),
    "shmget": (29, 194),
}
# Their first argument is a process. Linux itself shields process 1 from signals; gVisor does not.
_AIMED = {
    "kill": (62, 129),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "tgkill": (234, 131),
    "tkill": (200, 130),
    "sched_setaffinity": (203, 122),
    "sched_setattr": (314, 274),
    "sched_setparam": (142, 118),
    "sched_setscheduler": (144, 119),
}
_CLONE, _PRLIMIT, _SETPRIORITY, _SOCKET = (56, 220), (302, 261), (141, 140), (41, 198)

_NEW_NAMESPACES = 0x7E020000
_SOCKET_FAMILIES = (1, 2, 10, 16)  # Unix, IPv4, IPv6, netlink; vsock would reach past the host
_X32_CALLS = 0x40000000
_LOAD, _EQUAL, _AT_LEAST, _ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
INSTRUCTION = struct.Struct("HBBI")


def _step(code: int, value: int, skip_if: int = 0, skip_unless: int = 0) -> bytes:
    return INSTRUCTION.pack(code, skip_if, skip_unless, value)


_ALLOW = _step(_RETURN, 0x7FFF0000)
_REFUSE = _step(_RETURN, 0x00050000 | errno.EPERM)
_NO_SUCH_CALL = _step(_RETURN, 0x00050000 | errno.ENOSYS)


def _argument(index: int) -> bytes:
    return _step(_LOAD, 16 + 8 * index)


def _if(test: int, value: int, then: bytes) -> bytes:
    return _step(test, value, skip_unless=len(then) // INSTRUCTION.size) + then


def program(machine: str, *, watched: bool) -> bytes:
    """The filter as classic BPF. Process 1, the bootloader, may not be signalled or slowed."""
    column = list(MACHINES).index(machine)
    spare_bootloader = _if(_EQUAL, 1, _REFUSE) + _ALLOW
    families = b"".join(_if(_EQUAL, family, _ALLOW) for family in _SOCKET_FAMILIES)
    rules = {
        **dict.fromkeys(_FORBIDDEN.values(), _REFUSE),
        **dict.fromkeys(_ABSENT.values(), _NO_SUCH_CALL),
        **dict.fromkeys(_UNWATCHABLE.values() if watched else (), _NO_SUCH_CALL),
        **dict.fromkeys(_AIMED.values(), _argument(0) + spare_bootloader),
        _CLONE: _argument(0) + _if(_ANY_BIT, _NEW_NAMESPACES, _REFUSE) + _ALLOW,
        _PRLIMIT: _argument(0) + _if(_EQUAL, 0, _ALLOW) + _REFUSE,
        _SETPRIORITY: _argument(0) + _if(_EQUAL, 0, _argument(1) + spare_bootloader) + _REFUSE,
        _SOCKET: _argument(0) + families + _REFUSE,
    }
    return b"".join(
        [
            _step(_LOAD, 4),
            _step(_EQUAL, MACHINES[machine], skip_if=1),
            _NO_SUCH_CALL,
            _step(_LOAD, 0),
            _if(_AT_LEAST, _X32_CALLS, _NO_SUCH_CALL),
            *(_if(_EQUAL, numbers[column], rule) for numbers, rule in rules.items()),
            _ALLOW,
        ]
    )
