"""What a build read from disk, and whether it would read the same today.

A file's status is a cheap first check, and its content decides. A new header can change a build
too, by shadowing another or through ``__has_include``, so the folders are recorded as well.
:mod:`recording` makes the record of a compile.
"""
from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from pycuda._jit.cache import stamps
from pycuda._jit.cache.folders import Folders
from pycuda._jit.cache.stamps import FileState


class Dependencies(NamedTuple):
    """A build's record. Where None takes its place, it is not known which files were read."""

    #: Those that were read, and those that may have been skipped as equal to one of them.
    files: tuple[FileState, ...] = ()
    folders: tuple[Folders, ...] = ()
    #: Why a second build may differ even if nothing changes, such as "it uses __TIME__". The
    #: result must then not be reused.
    uncacheable: str | None = None

    def to_json(self) -> object:
        return self

    @classmethod
    def from_json(cls, data: Any) -> Dependencies:
        files, folders, uncacheable = data
        folders = [Folders(names, tuple(map(tuple, records))) for names, records in folders]
        return cls(tuple(map(tuple, files)), tuple(folders), uncacheable)

    def paths(self) -> list[str]:
        """Return the files that were read, spelled as the compiler listed them."""
        return [path for path, _, _ in self.files]

    def changed(self) -> str | None:
        """Return None if a build would read the same today, or else a reason or a changed path."""
        return self.uncacheable or self.changed_path()

    def only_uses_clock(self) -> bool:
        """Whether it is uncacheable for a macro such as ``__DATE__``, which changes no type."""
        return (self.uncacheable or "").endswith(("__DATE__", "__TIME__", "__TIMESTAMP__"))

    def changed_path(self) -> str | None:
        """Return a file or a folder that is no longer as it was."""
        file = stamps.first_changed(self.files, lambda path: stamps.read(path)[1][2])
        return file or next(filter(None, map(Folders.changed, self.folders)), None)


def merge(parts: Iterable[Dependencies | None]) -> Dependencies | None:
    """Return the record of a build that consists of these *parts*."""
    parts = list(parts)
    known = [part for part in parts if part is not None]
    if len(known) < len(parts):
        return None
    reasons = sorted(filter(lambda part: part.uncacheable, known), key=Dependencies.only_uses_clock)
    return Dependencies(tuple(dict.fromkeys(file for part in known for file in part.files)),
                        tuple(dict.fromkeys(group for part in known for group in part.folders)),
                        reasons[0].uncacheable if reasons else None)
