"""The state of a file or a folder, and what its status proves about it."""
from __future__ import annotations

import ctypes
import os
import stat
import sys
import time
from collections.abc import Callable, Iterable

from pycuda._jit.cache import keys


#: A path, the stamp of its status, and a digest of its content or of its entries.
FileState = tuple[str, int, str]

#: The stamp of a path that leads nowhere.
MISSING = 0
#: The stamp of a status that proves nothing, so that each check goes by the digest.
UNPROVEN = 1

_SECOND = 10**9
_LONGEST_LAG = _SECOND // 50  # of the clock from which files get their times, which ticks slowly
_COARSEST_STEP = 2*_SECOND  # of a file system that keeps only whole seconds
_CLOCK_SKEW = 300*_SECOND  # how far a file server's clock may be ahead
_CLOCK_REALTIME_COARSE = 5  # Linux's number for that clock


def wait_a_tick() -> None:
    """Wait until a change to a file would get a later time than the moment of this call."""
    now, deadline = time.time_ns(), time.monotonic_ns() + _LONGEST_LAG
    while time.monotonic_ns() < deadline:
        if sys.platform == "linux" and time.clock_gettime_ns(_CLOCK_REALTIME_COARSE) > now:
            return
        time.sleep(0.001)


def is_after(file_time: int, moment: int) -> bool:
    """Whether a time from a file's status may be later than *moment*, a :func:`time.time_ns`."""
    if file_time % _SECOND == 0:
        moment -= _COARSEST_STEP
    return file_time > moment and file_time <= time.time_ns() + _CLOCK_SKEW


def changed_after(path: str, status: os.stat_result, moment: int) -> bool:
    """Whether *path*, with its *status*, may have been written, made or renamed after *moment*."""
    times = [status.st_ctime_ns]
    if sys.platform == "win32":  # where that is the time of its creation
        times += [status.st_mtime_ns, _change_time(path, stat.S_ISLNK(status.st_mode))]
    return any(is_after(each, moment) for each in times)


if sys.platform == "win32":
    _kernel32 = ctypes.WinDLL("kernel32")
    _kernel32.CreateFileW.restype = ctypes.c_void_p

    def _change_time(path: str, of_link: bool) -> int:
        """Return the time that NTFS keeps and the status lacks, or one long ago."""
        read_attributes, share_all, existing, any_kind, link = 0x80, 7, 3, 0x2000000, 0x200000
        handle = ctypes.c_void_p(_kernel32.CreateFileW(
            path, read_attributes, share_all, None, existing, any_kind | link*of_link, None))
        times = (ctypes.c_int64*5)()  # FILE_BASIC_INFO, in steps of 100 ns from the year 1601
        _kernel32.GetFileInformationByHandleEx(handle, 0, times, ctypes.sizeof(times))
        _kernel32.CloseHandle(handle)
        return times[3]*100 - 11_644_473_600*_SECOND


def stamp(status: os.stat_result) -> int:
    # The device is left out, because its number differs between the nodes of a cluster.
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def lasting_stamp(status: os.stat_result, read_at: int) -> int:
    """Return the stamp to record for what was read from the moment *read_at* on.

    It is :data:`UNPROVEN` if a later change could leave the *status* as it is.
    """
    if sys.platform == "win32" or is_after(status.st_ctime_ns, read_at - _LONGEST_LAG):
        return UNPROVEN
    return stamp(status)


def first_changed(records: Iterable[FileState], digest_of: Callable[[str], str]) -> str | None:
    """Return the first path that has another digest than in its record, or cannot be read.

    *digest_of* is called only for a path whose status does not prove it unchanged.
    """
    for path, recorded_stamp, digest in records:
        try:
            current = stamp(os.stat(path))
        except OSError:
            current = MISSING
        try:
            if current != recorded_stamp and digest_of(path) != digest:
                return path
        except OSError:
            return path
    return None


def read(path: str) -> tuple[bytes, FileState, os.stat_result]:
    """Return a file's content, its record and its status, or raise :exc:`OSError`."""
    read_at = time.time_ns()
    with open(path, "rb", buffering=0) as file:
        data = file.read()
        status = os.fstat(file.fileno())
    return data, (path, lasting_stamp(status, read_at), keys.digest(data)), status
