"""Tells whether a path has led to the same file ever since a build began.

Files are read for the record only after the compiler has finished. What is read is what it saw
only if no part of the path was replaced meanwhile: no folder, no symlink, and not the file.
"""
from __future__ import annotations

import contextlib
import functools
import os
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pycuda._jit.cache import stamps


class Start(NamedTuple):
    """The moment at which a build began, and what was seen then."""

    time: int  # as from time.time_ns
    #: The status of each folder on the way to the headers, or None if it is missing.
    folders: Mapping[str, os.stat_result | None]
    #: The names in some folders, in lower case, by the folders' real paths.
    listings: Mapping[str, frozenset[str]]


def begin(user_dirs: Sequence[str], system_dirs: Sequence[str]) -> Start:
    """Note the state of the folders in which a compile is about to look for headers.

    *user_dirs* are those that the program may have just written to, such as the source's own.
    """
    now, folders, listings = time.time_ns(), {}, {}
    for folder in dict.fromkeys([*user_dirs, *system_dirs]):
        for path in (folder, real_path := os.path.realpath(folder)):
            while path not in folders:
                folders[path], path = _status(path), os.path.dirname(path)
        if folder in user_dirs:
            with contextlib.suppress(OSError):
                listings[real_path] = frozenset(map(str.lower, os.listdir(folder)))
    if user_dirs:
        stamps.wait_a_tick()
    return Start(now, folders, listings)


class Paths:
    """Compares absolute paths, as they are now, with the *start*."""

    def __init__(self, start: Start) -> None:
        self._start = start
        self._steady: dict[str, bool] = {}
        self.has_changed = functools.cache(self._has_changed)

    def is_unchanged(self, path: str) -> bool:
        """Whether *path* has led to the same file all along, and that was not edited."""
        return self.is_steady(path) and not self.has_changed(path)

    def is_steady(self, path: str) -> bool:
        """Whether no part of *path* was added, removed or replaced. It may be missing all along."""
        folder, name = os.path.split(path)
        if folder != path and path not in self._steady:
            self._steady[path] = False  # which ends a loop of symlinks
            # To create, remove or rename an entry changes its folder.
            is_same = self.is_steady(folder) and (name in ("", ".", "..") or not (
                self.has_changed(folder) and self._may_be_another(path)))
            self._steady[path] = is_same and (not os.path.islink(path) or self.is_steady(
                os.path.join(os.path.realpath(folder), os.readlink(path))))
        return self._steady.get(path, True)

    def _has_changed(self, path: str) -> bool:
        """Whether what *path* leads to may have been edited or, as a folder, got other entries."""
        status = _status(path)
        return status is not None and stamps.changed_after(path, status, self._start.time)

    def _may_be_another(self, path: str) -> bool:
        """Whether the entry *path*, in a folder that has changed, may be what changed."""
        folder, name = os.path.split(path)
        folder, (moment, folders, listings) = os.path.realpath(folder), self._start
        before = [folders[each] for each in (path, os.path.join(folder, name)) if each in folders]
        status = _status(path, follow_symlinks=False)
        if folder in listings and bool(status) != (name.lower() in listings[folder]):
            return True
        if not status:
            return any(before) or not (before or folder in listings)
        is_same = any(each and os.path.samestat(each, status) for each in before)
        if before and not is_same and not os.path.islink(path):
            return True
        # A rename changes an entry's status. So does a new file in it, as in /tmp or a project.
        only_got_files = is_same and stamps.is_after(status.st_mtime_ns, moment)
        return stamps.changed_after(path, status, moment) and not only_got_files


def _status(path: str, follow_symlinks: bool = True) -> os.stat_result | None:
    try:
        return os.stat(path, follow_symlinks=follow_symlinks)
    except (OSError, ValueError):
        return None
