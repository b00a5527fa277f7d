"""The file of a bundle: lists of JSON records by key, each record with bytes of its own.

The manual describes the format. Every later release has to open what an earlier one wrote.
"""
from __future__ import annotations

import contextlib
import hashlib
import json
import os
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from pycuda._errors import InputError
from pycuda._jit.bundles import unzip


if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterable, Mapping, Sequence

    from pycuda._jit.bundles.unzip import Member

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

    def __init__(self, path: str) -> None:
        self.path = path
        self._directory: tuple[object, bytes] = None, b""  # with the file's status at the time
        self._names_checked = False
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
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            reason = error if isinstance(error, ValueError) else f"unexpected content ({error!r})"
            raise BundleError(f"the bundle {self.path} is damaged: {reason}. Copy it again, or "
                              "remove it and record it anew.") from None

    @contextlib.contextmanager
    def _open(self) -> Generator[tuple[BinaryIO, bytes]]:
        try:
            with open(self.path, "rb") as file, self.checking():
                status = os.fstat(file.fileno())
                stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
                known, directory = self._directory
                if stamp != known:
                    directory = unzip.read_directory(file)
                    self._read_manifest(file, directory)
                    self._directory, self._names_checked = (stamp, directory), False
                yield file, directory
        except OSError as error:
            raise BundleError(f"the bundle {self.path} cannot be read: {error.strerror}.") from None

    def _read_manifest(self, file: BinaryIO, directory: bytes) -> Any:
        member = unzip.find(directory, _MANIFEST)
        if member is None:
            raise ValueError(f"it has no {_MANIFEST}")
        manifest = json.loads(unzip.unpack(file, member, MAX_JSON))
        version = manifest["format"]
        if type(version) is not int or version < 1:
            raise ValueError(f"{version!r} is no format version")
        if version > FORMAT:
            raise BundleError(
                f"the bundle {self.path} has format {version}, and this PyCUDA reads formats up to "
                f"{FORMAT}. Update PyCUDA, or record the bundle with this release.")
        return manifest

    def _members(self, file: BinaryIO, directory: bytes) -> list[Member]:
        """Return all members but the manifest, whose checksum shows them to be complete."""
        members = [member for member in unzip.members(directory)
                   if member.name != _MANIFEST and not member.name.endswith("/")]
        expected = self._read_manifest(file, directory)["sha256"]
        if _checksum_of_names(member.name for member in members) != expected:
            raise ValueError("its members are not those of the manifest")
        self._names_checked = True
        return members

    def find(self, key: str, choose: Callable[[list[Facts]], int | None]) -> Record | None:
        """Return the record whose index *choose* picks, given the facts of all with this *key*."""
        with self._open() as (file, directory):
            member = unzip.find(directory, f"{_ENTRIES}{key}-")
            if member is None:
                if not self._names_checked:  # damage to a name must not pass for a miss
                    self._members(file, directory)
                return None
            items = json.loads(_read_member(file, member, MAX_JSON))
            index = choose([item["facts"] for item in items])
            if index is None:
                return None

            item = items[index]
            checksum, data = self._last_data
            if checksum != item["sha256"]:
                data = _read_data(file, unzip.find(directory, _DATA + item["sha256"]), item)
                self._last_data = item["sha256"], data
            return Record(item["facts"], data)

    def read_all(self) -> dict[str, list[Record]]:
        """Read and check the whole file."""
        entries: dict[str, list[Record]] = {}
        contents: dict[str, bytes] = {}
        with self._open() as (file, directory):
            members = {member.name: member for member in self._members(file, directory)}
            for name in filter(lambda name: name.startswith(_ENTRIES), members):
                records = entries.setdefault(name.removeprefix(_ENTRIES).partition("-")[0], [])
                for item in json.loads(_read_member(file, members[name], MAX_JSON)):
                    data_name = _DATA + item["sha256"]
                    if data_name not in contents:
                        contents[data_name] = _read_data(file, members.get(data_name), item)
                    records.append(Record(item["facts"], contents[data_name]))
        return entries


def _read_member(file: BinaryIO, member: Member, limit: int) -> bytes:
    content = unzip.unpack(file, member, limit)
    if not member.name.removesuffix(".json").endswith(_sha256(content)):
        raise ValueError(f"{member.name} does not match its checksum")
    return content


def _read_data(file: BinaryIO, member: Member | None, item: Any) -> bytes:
    if member is None:
        raise ValueError(f"it lacks {_DATA}{item['sha256']}")
    return _read_member(file, member, min(item["size"], MAX_DATA))


def _files(entries: Mapping[str, Sequence[Record]]) -> dict[str, bytes]:
    files = {}
    for key, records in sorted(entries.items()):
        items = []
        for facts, data in records:
            checksum = _sha256(data)
            items.append({"facts": facts, "size": len(data), "sha256": checksum})
            files[_DATA + checksum] = data
        listing = json.dumps(items).encode()
        files[f"{_ENTRIES}{key}-{_sha256(listing)}.json"] = listing
    manifest = {"format": FORMAT, "entries": len(entries), "sha256": _checksum_of_names(files)}
    return {_MANIFEST: json.dumps(manifest, indent=2).encode(), **files}


def _write_zip(file: BinaryIO, files: Mapping[str, bytes]) -> None:
    import zipfile

    try:
        with zipfile.ZipFile(file, "w", allowZip64=False) as archive:
            for name, content in files.items():
                if len(content) > (MAX_JSON if name.endswith(".json") else MAX_DATA):
                    raise ValueError(f"a result of {len(content)} bytes is too large")
                member = zipfile.ZipInfo(name)  # with a fixed date, for reproducible files
                member.external_attr = 0o644 << 16
                archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    except zipfile.LargeZipFile:
        raise ValueError("it would exceed 2 GiB or 65,535 members, so record several") from None


def write(path: str, entries: Mapping[str, Sequence[Record]]) -> None:
    """Create or replace the file at *path* in one step. A failure leaves it as it was."""
    import shutil

    target = os.path.realpath(path)
    temporary = f"{target}.{os.urandom(6).hex()}.tmp"
    try:
        with open(temporary, "xb") as file:
            _write_zip(file, _files(entries))
            file.flush()
            os.fsync(file.fileno())
        if os.path.exists(target):
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
    except (OSError, ValueError) as error:
        raise BundleError(f"the bundle {path} cannot be written: {error}.") from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
