"""A folder of checksummed entries, bounded in size. What makes an entry stale is not its concern.

An entry is a line with a checksum, a line with a description in JSON, and a payload. The checksum
covers the other two and the key.
"""
from __future__ import annotations

import contextlib
import json
import os
import sys
import warnings
import zlib
from typing import Any

from pycuda._jit.base.settings import Settings
from pycuda._jit.cache import keys, lock, space


_FOLDER = "compiler-cache-v2"


def _checksum(name: str, content: bytes) -> bytes:
    # This guards against accidents, and is several times faster than a cryptographic hash.
    return b"%d" % zlib.crc32(content, zlib.crc32(name.encode()))


def _holds(path: str, data: bytes) -> bool:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read() == data
    return False


class Store:
    """With a *root* of None, it holds nothing. It reports its own faults only as warnings."""

    def __init__(self, root: str | None, settings: Settings) -> None:
        self.folder = os.path.join(os.path.abspath(root), _FOLDER) if root else None
        self.limit = settings.cache_limit if root else 0
        self._private = root == settings.user_cache_root and sys.platform != "win32"
        if self.folder and self._private:
            self._claim(self.folder)

    def _claim(self, folder: str) -> None:
        """Entries are code that will run, so no one else may write to the default folder."""
        with contextlib.suppress(OSError):
            status = os.stat(folder)
            if status.st_uid != os.geteuid():
                self._complain("it belongs to another user")
                self.folder = None
            elif status.st_mode & 0o077:
                os.chmod(folder, 0o700)

    def _complain(self, reason: object) -> None:
        warnings.warn(f"PyCUDA cannot write to its compiler cache in {self.folder}: {reason}. "
                      "Set PYCUDA_CACHE_DIR to a folder that it can use.", stacklevel=1)

    def _create(self, folder: str) -> None:
        for path in (os.path.dirname(folder), folder):
            os.makedirs(path, 0o700 if self._private else 0o777, exist_ok=True)

    def read(self, name: str) -> tuple[Any, bytes] | None:
        """Return the description and the payload of an entry, or None unless it is whole."""
        if not self.folder:
            return None
        path = os.path.join(self.folder, f"{name}.entry")
        try:
            with open(path, "rb", buffering=0) as file:
                checksum, _, content = file.read().partition(b"\n")
        except OSError:
            return None
        if checksum != _checksum(name, content):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # marks it as recently used
        description, _, payload = content.partition(b"\n")
        return json.loads(description), payload

    def building(self, name: str) -> contextlib.AbstractContextManager[None]:
        """Return the lock that keeps others who would build the same entry waiting."""
        if not self.folder:
            return contextlib.nullcontext()
        with contextlib.suppress(OSError):
            self._create(self.folder)
        return lock.held(os.path.join(self.folder, f"{name}.lock"))

    def write(self, name: str, description: object, payload: bytes = b"") -> None:
        """Store an entry, unless it is larger than the whole cache may be."""
        if not self.folder:
            return
        content = json.dumps(description, separators=(",", ":")).encode() + b"\n" + payload
        path = os.path.join(self.folder, f"{name}.entry")
        try:
            self._put(path, _checksum(name, content) + b"\n" + content, item=path)
        except OSError as error:
            self._complain(error.strerror)

    def _put(self, path: str, data: bytes, item: str) -> None:
        """Write a file that appears whole or not at all, and that counts towards the *item*."""
        if not space.fits(len(data), self.limit):
            return
        self._create(os.path.dirname(item))
        partial = f"{os.path.splitext(item)[0]}.{os.urandom(4).hex()}.part"
        try:
            with open(partial, "xb") as file:
                file.write(data)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            # Windows refuses while the old file is being read, and another process may evict ours.
            with contextlib.suppress(PermissionError, FileNotFoundError):
                os.replace(partial, path)
        finally:
            lock.remove(partial)
        space.account(item, len(data), self.limit)

    def source_file(self, name: str, data: bytes) -> str | None:
        """Return the path of a file that holds *data*, or None if there can be none.

        The path ends in the relative path *name*, and is the same for the same arguments. Like an
        entry, the file is evicted when it has not been asked for in a long time.
        """
        if not self.folder:
            return None
        key = keys.key(name, data)
        item = os.path.join(self.folder, f"{key}.source")
        path = os.path.join(item, os.path.normpath(name))
        if not _holds(path, data):
            with contextlib.suppress(OSError), self.building(key):
                if not _holds(path, data):
                    self._put(path, data, item)
            if not _holds(path, data):
                return None
        with contextlib.suppress(OSError):
            os.utime(item)  # and not the file, or debuggers would take it for edited
        return path
