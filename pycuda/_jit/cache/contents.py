"""Reads the files that a build depends on, and remembers them for as long as they are unchanged."""
from __future__ import annotations

import os
import stat
import time
from typing import NamedTuple

from pycuda._jit.cache import keys, scanner, stamps


_REMEMBERED = 20_000


class Header(NamedTuple):
    record: stamps.FileState
    scan: scanner.Scan


_known: dict[tuple[str, bool], Header] = {}


def read(path: str) -> tuple[bytes, stamps.FileState, os.stat_result]:
    """Return a file's content, its record and its status, or raise :exc:`OSError`."""
    read_at = time.time_ns()
    with open(path, "rb", buffering=0) as file:
        data = file.read()
        status = os.fstat(file.fileno())
    return data, (path, stamps.lasting_stamp(status, read_at), keys.digest(data)), status


def current_digest(path: str) -> str | None:
    """Return the digest of a file, or None if it cannot be read."""
    try:
        _, (_, _, found), _ = read(path)
    except OSError:
        return None
    return found


def header(path: str, is_system: bool) -> Header | None:
    """Describe a header, or return None if *path* leads to no regular file that can be read."""
    try:
        status = os.stat(path)
        known = _known.get((path, is_system))
        if known and known.record[1] == stamps.stamp(status):
            return known
        if not stat.S_ISREG(status.st_mode):
            return None
        data, record, _ = read(path)
    except (OSError, ValueError):
        return None

    found = Header(record, scanner.scan_text(data, is_system))
    if len(_known) >= _REMEMBERED:
        _known.clear()
    _known[path, is_system] = found
    return found
