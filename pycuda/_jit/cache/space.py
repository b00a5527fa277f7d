"""Keeps the cache's folder within its size, by removing what has been unused the longest.

The folder is scanned only when a count of what was written says that it is full.
"""
from __future__ import annotations

import contextlib
import os
import re
import shutil
import stat
from collections.abc import Iterator


# An entry or a folder of source text, or a lock or a partial entry, which a kill may leave.
_OWN_NAME = r"[0-9a-f]{40}\.(entry|source|lock|[0-9a-f]{8}\.part)"

# This file has a byte for each block in the cache, so that adding to the count is an atomic append.
_COUNTER = "0"*40 + ".size"
_BLOCK = 1024


def _blocks(size: int) -> int:
    return -(-size // _BLOCK)


def fits(size: int, limit: int) -> bool:
    return _blocks(size)*(_BLOCK + 1) <= limit


def items(folder: str) -> Iterator[tuple[int, str, int]]:
    """Yield the time of last use, the path and the size of what the cache has put in *folder*."""
    if not os.path.isdir(folder):
        return
    with os.scandir(folder) as listing:
        paths = [entry.path for entry in listing if re.fullmatch(_OWN_NAME, entry.name)]
    for path in paths:
        # Another process may be removing it, which Windows reports as a lack of permission.
        with contextlib.suppress(FileNotFoundError, PermissionError):
            files = [os.path.join(parent, name)
                     for parent, _, names in os.walk(path) for name in names]
            yield os.lstat(path).st_mtime_ns, path, sum(map(os.path.getsize, files or [path]))


def account(written: str, size: int, limit: int) -> None:
    """Count the *size* bytes of an item that was just *written*, and evict others if due."""
    folder = os.path.dirname(written)
    with open(os.path.join(folder, _COUNTER), "ab", buffering=0) as counter:
        counter.write(bytes(_blocks(size)))
        counted = counter.tell()
        if fits(counted*_BLOCK, limit):
            return
        blocks = {path: _blocks(taken) for _, path, taken in sorted(items(folder))}
        total = sum(blocks.values())
        for path, count in blocks.items():
            # Leaving a tenth free makes the next scan a tenth of the entries away.
            if total*_BLOCK > 0.9*limit and path != written:
                with contextlib.suppress(OSError):
                    _remove(path)
                total -= count
        added_meanwhile = max(0, counter.seek(0, os.SEEK_END) - counted)
        counter.truncate(total + added_meanwhile)


def _remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        if stat.S_ISDIR(os.lstat(path).st_mode):
            shutil.rmtree(path)
        else:
            os.unlink(path)


def clear(folder: str) -> int:
    """Remove what the cache has put in *folder*, and return how many entries there were."""
    paths = [path for _, path, _ in items(folder)]
    for path in [*paths, os.path.join(folder, _COUNTER)]:
        _remove(path)
    return sum(path.endswith(".entry") for path in paths)
