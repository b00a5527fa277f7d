"""The file of a bundle: lists of JSON records by key, each record with bytes of its own.

The manual describes the format. Every later release has to open what an earlier one wrote.
"""
from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pycuda._errors import InputError
from pycuda._jit.base import forks
from pycuda._jit.cache import lock, stamps


FORMAT = 1

MAX_JSON = 64 << 20
MAX_DATA = 1 << 30

#: What a record says about its bytes, as a JSON object.
Facts = dict[str, Any]

_MANIFEST = "manifest.json"
_ENTRIES = "entries/"
_DATA = "data/"


class BundleError(InputError):
    """A bundle cannot be read or written."""


class Record(NamedTuple):
    facts: Facts
    data: bytes


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _checksum_of_names(names: Iterable[str]) -> str:
    return _sha256("\n".join(sorted(names)).encode())


class Archive:
    """An existing bundle. Only what is asked for is read, and all that is read is checked.

    The file is not kept open, so it can be replaced, and threads and forked children can share
    this object.
    """

    _zip: zipfile.ZipFile
    _entries: dict[str, str]  # the member of each key

    def __init__(self, path: str) -> None:
        self.path = path
        self._stamp: int | None = None  # of the file that _zip and _entries were read from
        self._last_data = "", b""  # instances that were compiled together share their image
        with self._open():
            pass

    @contextlib.contextmanager
    def checking(self) -> Generator[None]:
        """Turn the errors that unexpected content causes into one that names the file."""
        try:
            yield
        except InputError:
            raise
        except (ValueError, zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError,
                AttributeError, RuntimeError) as error:
            reason = error if isinstance(error, ValueError) else f"unexpected content ({error!r})"
            raise BundleError(f"the bundle {self.path} is damaged: {reason}. Copy it again, or "
                              "remove it and record it anew.") from None

    @contextlib.contextmanager
    def _open(self) -> Generator[None]:
        """Open the file for one thread. Its directory is parsed only if the file has changed."""
        try:
            with forks.postponed, open(self.path, "rb") as file, self.checking():
                stamp = stamps.stamp(os.fstat(file.fileno()))
                if stamp != self._stamp:
                    self._stamp, self._zip = None, zipfile.ZipFile(file)
                    self._stamp, self._entries = stamp, self._check_manifest()
                self._zip.fp = file
                yield
        except OSError as error:
            raise BundleError(f"the bundle {self.path} cannot be read: {error.strerror}.") from None

    def _check_manifest(self) -> dict[str, str]:
        """Check the format and that no member is missing. Return the member of each key."""
        manifest = json.loads(self._unpack(_MANIFEST, MAX_JSON))
        version = manifest["format"]
        if type(version) is not int or version < 1:
            raise ValueError(f"{version!r} is no format version")
        if version > FORMAT:
            raise BundleError(
                f"the bundle {self.path} has format {version}, and this PyCUDA reads formats up to "
                f"{FORMAT}. Update PyCUDA, or record the bundle with this release.")
        names = [name for name in self._zip.namelist()
                 if name != _MANIFEST and not name.endswith("/")]
        if _checksum_of_names(names) != manifest["sha256"]:
            raise ValueError("its members are not those of the manifest")
        return {name.removeprefix(_ENTRIES).partition("-")[0]: name
                for name in names if name.startswith(_ENTRIES)}

    def _unpack(self, name: str, limit: int) -> bytes:
        """Return a member's content. Never more than *limit* bytes are unpacked."""
        try:
            member = self._zip.getinfo(name)
        except KeyError:
            raise ValueError(f"it has no {name}") from None
        if member.file_size > limit:
            raise ValueError(f"{name} has {member.file_size} bytes, and may have {limit} at most")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} is neither stored nor deflated")
        with self._zip.open(member) as file:
            content = file.read(member.file_size)
        if name != _MANIFEST and not name.removesuffix(".json").endswith(_sha256(content)):
            raise ValueError(f"{name} does not match its checksum")
        return content

    def _items(self, key: str) -> list[Any]:
        name = self._entries.get(key)
        return json.loads(self._unpack(name, MAX_JSON)) if name else []

    def _record(self, item: Any) -> Record:
        if self._last_data[0] != item["sha256"]:
            data = self._unpack(_DATA + item["sha256"], min(item["size"], MAX_DATA))
            self._last_data = item["sha256"], data
        return Record(item["facts"], self._last_data[1])

    def find(self, key: str, choose: Callable[[list[Facts]], int | None]) -> Record | None:
        """Return the record whose index *choose* picks, given the facts of all with this *key*."""
        with self._open():
            items = self._items(key)
            index = choose([item["facts"] for item in items]) if items else None
            return None if index is None else self._record(items[index])

    def read_all(self) -> dict[str, list[Record]]:
        """Read and check the whole file."""
        shared: dict[bytes, bytes] = {}  # so that each image is held once
        with self._open():
            return {key: [Record(facts, shared.setdefault(data, data))
                          for facts, data in map(self._record, self._items(key))]
                    for key in self._entries}


def _members(entries: Mapping[str, Sequence[Record]]) -> dict[str, bytes]:
    members = {}
    for key, records in sorted(entries.items()):
        items = []
        for facts, data in records:
            checksum = _sha256(data)
            items.append({"facts": facts, "size": len(data), "sha256": checksum})
            members[_DATA + checksum] = data
        listing = json.dumps(items).encode()
        members[f"{_ENTRIES}{key}-{_sha256(listing)}.json"] = listing
    manifest = {"format": FORMAT, "entries": len(entries), "sha256": _checksum_of_names(members)}
    return {_MANIFEST: json.dumps(manifest, indent=2).encode(), **members}


def write(path: str, entries: Mapping[str, Sequence[Record]]) -> None:
    """Create or replace the file at *path* in one step. A failure leaves it as it was."""
    target = os.path.realpath(path)
    temporary = f"{target}.{os.urandom(6).hex()}.tmp"
    try:
        with open(temporary, "xb") as file:
            with zipfile.ZipFile(file, "w", allowZip64=False) as archive:
                for name, content in _members(entries).items():
                    if len(content) > (MAX_JSON if name.endswith(".json") else MAX_DATA):
                        raise ValueError(f"a result of {len(content)} bytes is too large")
                    member = zipfile.ZipInfo(name)  # with a fixed date, for reproducible files
                    member.external_attr = 0o644 << 16
                    archive.writestr(member, content, zipfile.ZIP_DEFLATED)
            file.flush()
            os.fsync(file.fileno())
        if os.path.exists(target):
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
    except zipfile.LargeZipFile:
        raise BundleError(f"the bundle {path} cannot be written: it would exceed 2 GiB or 65,535 "
                          "members, so record several.") from None
    except (OSError, ValueError) as error:
        raise BundleError(f"the bundle {path} cannot be written: {error}.") from None
    finally:
        lock.remove(temporary)
