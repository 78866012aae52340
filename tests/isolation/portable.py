"""Runs a command on Linux without the calls that macOS lacks, so that it takes the portable path.

A seccomp filter makes them fail, for the command and for all its descendants.
"""

import ctypes
import errno
import os
import platform
import struct
import sys

LOAD, IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, REFUSE = 0x7FFF0000, 0x50000 | errno.EINVAL
NUMBER, FIRST_ARGUMENT, SECOND_ARGUMENT = 0, 16, 24
PR_SET_PDEATHSIG, PR_SET_SECCOMP, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 1, 22, 36, 38
SECCOMP_MODE_FILTER = 2
TIOCNOTTY = 0x5422
PRCTL, IOCTL, MEMFD_CREATE = {"x86_64": (157, 16, 319), "aarch64": (167, 29, 279)}[
    platform.machine()
]

# A call is refused if each of these fields has its value.
REFUSED = [
    {NUMBER: PRCTL, FIRST_ARGUMENT: PR_SET_PDEATHSIG},
    {NUMBER: PRCTL, FIRST_ARGUMENT: PR_SET_CHILD_SUBREAPER},
    {NUMBER: IOCTL, SECOND_ARGUMENT: TIOCNOTTY},
    {NUMBER: MEMFD_CREATE},
]


def refusal(fields: dict[int, int]) -> list[tuple[int, int, int, int]]:
    steps = [(RETURN, 0, 0, REFUSE)]
    for offset, value in fields.items():
        steps[:0] = [(LOAD, 0, 0, offset), (IF_EQUAL, 0, len(steps), value)]
    return steps


def main() -> None:
    steps = [step for fields in REFUSED for step in refusal(fields)] + [(RETURN, 0, 0, ALLOW)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc = ctypes.CDLL(None, use_errno=True)
    for arguments in (PR_SET_NO_NEW_PRIVS, 1, 0), (PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program):
        if libc.prctl(*arguments, 0, 0) != 0:
            sys.exit(f"cannot install the filter: {os.strerror(ctypes.get_errno())}")
    os.execvp(sys.argv[1], sys.argv[1:])


main()
