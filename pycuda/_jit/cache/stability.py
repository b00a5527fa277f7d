"""Tells whether a path has led to the same file ever since a build began.

Files are read for the record only after the compiler has finished. What is read is what it saw
only if no part of the path was replaced meanwhile: no folder, no symlink, and not the file.
"""
from __future__ import annotations

import contextlib
import os
import stat
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pycuda._jit.cache import stamps


_MOST_LINKS = 40  # in one path, as on Linux

#: The device and the inode of an entry, or None if there is no such entry.
Identity = tuple[int, int] | None


class Start(NamedTuple):
    """The moment at which a build began, and what was seen then. Paths have no symlinks."""

    time: int  # as from time.time_ns
    identities: Mapping[str, Identity]
    #: The names in some folders, in lower case.
    listings: Mapping[str, frozenset[str]]


def begin(user_dirs: Sequence[str], system_dirs: Sequence[str]) -> Start:
    """Note the state of the folders in which a compile is about to look for headers.

    *user_dirs* are those that the program may have just written to, such as the source's own.
    """
    now = time.time_ns()
    paths = Paths(Start(now, {}, {}))
    for folder in system_dirs:
        paths.follow(folder)
    listings = {}
    for folder in user_dirs:
        place = paths.follow(folder)
        with contextlib.suppress(OSError):
            listings[place.path] = frozenset(map(str.lower, os.listdir(folder)))
    if user_dirs:
        stamps.wait_a_tick()
    return Start(now, paths.identities, listings)


class Place(NamedTuple):
    """Where a path leads."""

    path: str  # without symlinks, and up to the first component that is missing
    status: os.stat_result | None  # None if one is missing
    is_steady: bool  # no component was replaced or added
    may_be_removed: bool = False  # the missing one may have been there at the start


class Paths:
    """Follows paths as they are now, one component at a time, and compares with the *start*."""

    def __init__(self, start: Start) -> None:
        self.identities: dict[str, Identity] = {}  # of all components that were met
        self._start = start
        self._places: dict[str, Place] = {}

    def is_unchanged(self, path: str) -> bool:
        """Whether *path* has led to the same file all along, and that was not edited."""
        place = self.follow(path)
        return place.is_steady and not self.has_changed(place)

    def follow(self, path: str, links: int = 0) -> Place:
        """Return where the absolute *path* leads, which was reached through so many *links*."""
        if path not in self._places:
            parent, name = os.path.split(path)
            if parent == path:
                self._places[path] = Place(os.path.normcase(path), _status(path), True)
            else:
                self._places[path] = self._enter(self.follow(parent, links), name, links)
        return self._places[path]

    def _enter(self, folder: Place, name: str, links: int) -> Place:
        if folder.status is None or name in ("", "."):
            return folder
        if name == "..":
            parent = os.path.dirname(folder.path)
            return Place(parent, _status(parent), folder.is_steady)

        path = os.path.join(folder.path, os.path.normcase(name))
        status = _status(path)
        identity = self.identities[path] = (status.st_dev, status.st_ino) if status else None
        is_steady = folder.is_steady and self._start.identities.get(path, identity) == identity
        if status is None:
            return Place(path, None, is_steady, self._may_have_held(folder, name))

        is_steady = is_steady and not self._may_be_replaced(folder, path, status)
        if not stat.S_ISLNK(status.st_mode):
            return Place(path, status, is_steady)
        target = self._follow_link(folder, path, links)
        return target._replace(is_steady=is_steady and target.is_steady)

    def _follow_link(self, folder: Place, path: str, links: int) -> Place:
        if links < _MOST_LINKS:
            with contextlib.suppress(OSError):
                return self.follow(os.path.join(folder.path, os.readlink(path)), links + 1)
        return Place(path, None, False)

    def has_changed(self, place: Place) -> bool:
        """Whether it is missing, or may have been edited or, for a folder, got other entries."""
        return not place.status or stamps.changed_after(place.path, place.status, self._start.time)

    def _may_be_replaced(self, folder: Place, path: str, status: os.stat_result) -> bool:
        """Whether the entry *path* of *folder* may have been another since the start."""
        listing = self._start.listings.get(folder.path)
        if listing is not None and os.path.basename(path).lower() not in listing:
            return True
        # To create or rename an entry changes both the entry and its folder.
        if not (self.has_changed(folder) and stamps.changed_after(path, status, self._start.time)):
            return False
        if not stat.S_ISDIR(status.st_mode):
            return True
        # Both also change if each merely gets a new file, as in /tmp or a project's folder.
        got_files = stamps.is_after(status.st_mtime_ns, self._start.time)
        return not (got_files and path in self._start.identities)

    def _may_have_held(self, folder: Place, name: str) -> bool:
        """Whether *folder*, which has no entry *name* now, may have had one since the start."""
        if not self.has_changed(folder):
            return False
        if folder.path in self._start.listings:
            return name.lower() in self._start.listings[folder.path]
        return os.path.join(folder.path, os.path.normcase(name)) not in self._start.identities


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (OSError, ValueError):
        return None
