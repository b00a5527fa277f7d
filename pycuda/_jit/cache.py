"""A folder of checksummed entries, bounded in size. What makes an entry stale is not its concern.

An entry is a header, a description in JSON, and a payload. The header has the sizes of the other
two, and a checksum of them and of the key.
"""
from __future__ import annotations

import contextlib
import hashlib
import json
import mmap
import os
import re
import struct
import sys
import time
import warnings
import zlib
from typing import TYPE_CHECKING, Any, BinaryIO

from pycuda._errors import InputError
from pycuda._jit import lock


if TYPE_CHECKING:
    from collections.abc import Generator, Iterator

#: Part of every key. Change it when the same request would give another entry than before.
FORMAT = 4

_FOLDER = "compiler-cache-v2"
_OWN_FILE = re.compile(r"[0-9a-f]{40}\.(entry|lock|[0-9a-f]{8}\.part)")
_HEADER = struct.Struct("<IQQ")
_WORTH_MAPPING = 512 << 10
_ABANDONED = 3600  # seconds, after which a lock or a partial entry has no living owner

# The ledger's length is the cache's size in blocks, so adding to it is one atomic append.
_LEDGER = "0"*40 + ".size"
_BLOCK = 1024

_as_text = json.JSONEncoder(
    default=lambda data: {"bytes": digest(data)}, check_circular=False).encode


def key(*parts: object) -> str:
    """Return a digest of nested tuples, lists and plain values, where each boundary counts."""
    return digest(_as_text([FORMAT, parts]).encode())


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=20).hexdigest()


def default_root() -> str:
    if sys.platform == "linux":  # as platformdirs has it, which takes longer to import than a hit
        base = os.environ.get("XDG_CACHE_HOME", "").strip()
        return os.path.abspath(os.path.join(base or os.path.expanduser("~/.cache"), "pycuda"))

    import platformdirs

    return platformdirs.user_cache_dir("pycuda", "pycuda")


def configured_root(cache_dir: str | os.PathLike[str] | bool | None) -> str | None:
    """Apply the environment to a user's *cache_dir*. None stands for no cache."""
    if "PYCUDA_DISABLE_CACHE" in os.environ:
        return None
    if cache_dir is None or cache_dir is True:
        cache_dir = os.environ.get("PYCUDA_CACHE_DIR")
    return default_root() if cache_dir is None else os.fspath(cache_dir) if cache_dir else None


def size_limit() -> int:
    setting = os.environ.get("PYCUDA_CACHE_MAX_SIZE")
    if not setting:
        return 4 << 30
    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(?:([KMG])I?)?B?\s*", setting.upper())
    if not found:
        raise InputError(f"PYCUDA_CACHE_MAX_SIZE is {setting!r}, and must be a number of bytes, "
                         "or one with K, M or G, such as 500M.")
    return int(float(found[1]) * {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}.get(found[2], 1))


def _header(name: str, description: bytes, payload: bytes | memoryview) -> bytes:
    # This guards against accidents, and is several times faster than a cryptographic hash.
    checksum = zlib.crc32(payload, zlib.crc32(description, zlib.crc32(name.encode())))
    return _HEADER.pack(checksum, len(description), len(payload))


def _is_for_mapping(status: os.stat_result) -> bool:
    """Only on a disk: over NFS, touching a file that another client has removed ends a process."""
    return (status.st_size >= _WORTH_MAPPING and sys.platform == "linux"
            and os.major(status.st_dev) != 0)


def _map(file: BinaryIO) -> memoryview:
    """Return the rest of the file, without the page faults of a copy."""
    return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))[file.tell():]


def _blocks(size: int) -> int:
    return -(-size // _BLOCK)


class Cache:
    """With a *root* of None, it holds nothing. It reports its own faults only as warnings."""

    def __init__(self, root: str | None) -> None:
        self.folder = os.path.join(os.path.abspath(root), _FOLDER) if root else None
        self.limit = size_limit() if root else 0
        self._private = root == default_root() and sys.platform != "win32"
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

    def read(self, name: str, may_map: bool = False) -> tuple[Any, bytes | memoryview] | None:
        """Return the description and the payload of a whole entry.

        With *may_map*, a large payload may be a view, which keeps the file open.
        """
        if not self.folder:
            return None
        path = os.path.join(self.folder, f"{name}.entry")
        try:
            with open(path, "rb", buffering=0) as file:
                header = file.read(_HEADER.size)
                _, size, payload_size = _HEADER.unpack(header)
                status = os.fstat(file.fileno())
                if _HEADER.size + size + payload_size != status.st_size:
                    return None
                description = file.read(size)
                payload = _map(file) if may_map and _is_for_mapping(status) else file.read()
        except (OSError, ValueError, struct.error):
            return None
        if header != _header(name, description, payload):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # marks it as recently used
        return json.loads(description), payload

    @contextlib.contextmanager
    def building(self, name: str) -> Generator[None]:
        """Keep others who would build the same entry waiting."""
        if not self.folder:
            yield
            return
        with contextlib.suppress(OSError):
            self._create(self.folder)
        with lock.held(os.path.join(self.folder, f"{name}.lock")):
            yield

    def write(self, name: str, description: object, payload: bytes = b"") -> None:
        if not self.folder:
            return
        text = json.dumps(description, separators=(",", ":")).encode()
        blocks = _blocks(_HEADER.size + len(text) + len(payload))
        allowed = self.limit // (_BLOCK + 1)  # each block also takes a byte of the ledger
        path = os.path.join(self.folder, f"{name}.entry")
        partial = os.path.join(self.folder, f"{name}.{os.urandom(4).hex()}.part")
        try:
            self._create(self.folder)
            if blocks <= allowed:
                with open(partial, "xb") as file:
                    file.writelines([_header(name, text, payload), text, payload])
                os.replace(partial, path)
            with open(os.path.join(self.folder, _LEDGER), "ab", buffering=0) as ledger:
                ledger.write(bytes(blocks if blocks <= allowed else 0))
                total = ledger.tell()
            # Counting again at each doubling repairs a damaged ledger, at constant cost per store.
            doubled = (total >> 6).bit_length() != (total - blocks >> 6).bit_length()
            if total > allowed or doubled:
                self._evict(self.folder, allowed, path)
        except OSError as error:
            self._complain(error.strerror)
        finally:
            lock.remove(partial)

    def _evict(self, folder: str, allowed: int, newest: str) -> None:
        ledger = os.path.join(folder, _LEDGER)
        with self.building("0"*40):
            before = os.path.getsize(ledger)
            entries = []
            for path, status in self.files():
                if path.endswith(".entry"):
                    entries.append((status.st_mtime_ns, path, _blocks(status.st_size)))
                elif status.st_mtime < time.time() - _ABANDONED:
                    lock.remove(path)
            total = sum(blocks for _, _, blocks in entries)
            # Leaving a tenth free makes the next scan a tenth of the entries away.
            for _, path, blocks in sorted(entries) if before > allowed else []:
                if total > allowed*0.9 and (path != newest or blocks > allowed):
                    lock.remove(path)
                    total -= blocks
            os.truncate(ledger, total + max(0, os.path.getsize(ledger) - before))

    def files(self) -> Iterator[tuple[str, os.stat_result]]:
        """Yield this format's entries, locks and partial entries."""
        if self.folder and os.path.isdir(self.folder):
            with os.scandir(self.folder) as listing:
                for file in listing:
                    if _OWN_FILE.fullmatch(file.name):
                        with contextlib.suppress(FileNotFoundError):
                            yield file.path, file.stat(follow_symlinks=False)

    def clear(self) -> int:
        """Remove this format's files, and return how many entries there were."""
        paths = [path for path, _ in self.files()]
        for path in [*paths, os.path.join(self.folder, _LEDGER)] if self.folder else []:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                os.unlink(path)
        return sum(path.endswith(".entry") for path in paths)
