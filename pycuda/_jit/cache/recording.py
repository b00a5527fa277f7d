"""Works out what a compile depended on, from the list of the headers that it read."""
from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence

from pycuda._jit.base import forks
from pycuda._jit.cache import contents, folders, scanner, stamps
from pycuda._jit.cache.contents import Header
from pycuda._jit.cache.dependencies import Dependencies
from pycuda._jit.cache.stability import Paths, Start


def record(texts: Iterable[bytes], headers: Iterable[str], search_dirs: Sequence[str],
           system_dirs: Sequence[str], start: Start) -> Dependencies | None:
    """Record a compile of *texts* from memory, which read *headers*. All paths are absolute.

    *start* is what ``stability.begin`` returned before it. Headers below *system_dirs* are checked
    like any other, but are taken to be plainly written, and so get a quicker scan.

    Return None if one of the *headers* is not there, as when the compiler's list was misread.
    """
    # One thread at a time, so that the first reads the headers, and the others find them known.
    with forks.postponed:
        recorder = _Recorder(search_dirs, system_dirs, start)
        return recorder.finish() if recorder.read(texts, headers) else None


def changed_since(read: Dependencies, start: Start) -> str | None:
    """Return a path at which a build at the earlier *start* may have *read* something else."""
    paths = Paths(start)
    for path in read.paths():
        if not paths.is_unchanged(path):
            return path

    # A header that has come or gone may shadow another, or be tested for.
    names = {name for group in read.folders for name in group.names.split("/")}
    for folder, before in start.listings.items():
        if before & names != {entry.name.lower() for entry in folders.entries_in(folder, names)}:
            return folder
    for folder in {record[0] for group in read.folders for record in group.records}:
        place = paths.follow(folder)
        if place.status and place.path not in start.listings and paths.has_changed(place):
            found = [paths.follow(entry.path) for entry in folders.entries_in(folder, names)]
            if not (found or ".." in folder) or not all(each.is_steady for each in found):
                return folder
    return None


class _Recorder:
    def __init__(self, search_dirs: Sequence[str], system_dirs: Sequence[str], start: Start
                 ) -> None:
        self._search_dirs = search_dirs
        self._system_prefixes = tuple(
            spelling for folder in system_dirs
            for spelling in (os.path.join(folder, ""), folders.with_slashes(folder) + "/"))
        self._start = start
        self._headers: dict[str, Header] = {}
        self._everything = self._users = scanner.NOTHING

    def read(self, texts: Iterable[bytes], listed: Iterable[str]) -> bool:
        """Scan the *texts* and the headers. Return whether the *listed* paths are all there."""
        users_scans = [scanner.scan_text(text) for text in texts]
        system_scans: list[scanner.Scan] = []
        missing = []
        for path in dict.fromkeys(listed):
            is_system = path.startswith(self._system_prefixes)
            header = contents.header(path, is_system)
            if header is None:
                missing.append(path)
                continue
            self._headers[path] = header
            (system_scans if is_system else users_scans).append(header.scan)
        self._users = scanner.combine(users_scans)
        self._everything = scanner.combine([self._users, *system_scans])
        # A list that is made from preprocessed text also has the names in #line directives.
        return all(os.path.basename(path) in self._users.line_names for path in missing)

    def finish(self) -> Dependencies:
        files = tuple(header.record for header in self._headers.values())
        if not files and not self._everything.tested:
            return Dependencies((), (), next(self._reasons_in_text(), None))

        named = self._everything.tested | self._everything.included
        search = folders.search_for(
            self._headers, self._search_dirs, [name[1:-1] for name in named])
        try:
            watched, found = folders.record(search)
        except OSError as error:
            return Dependencies(files, (), f"{error.filename} cannot be listed")

        unread = found - set(map(folders.with_slashes, self._headers))
        files += self._copies(unread)
        # This comes after all reading, so that it also covers a change during that.
        reasons = self._reasons_not_to_cache(search, [path for path, _, _ in files], unread)
        return Dependencies(files, (watched,), next(reasons, None))

    def _copies(self, unread: Iterable[str]) -> tuple[stamps.FileState, ...]:
        """Return the user's files that the compiler may have taken for a header that it read.

        It lists only one of several equal files with ``#pragma once``.
        """
        digests = {header.record[2] for header in self._headers.values()}
        others = [contents.header(path, is_system=False) for path in sorted(unread)
                  if not path.startswith(self._system_prefixes)]
        return tuple(other.record for other in others if other and other.record[2] in digests)

    def _reasons_in_text(self) -> Iterator[str]:
        for macro in sorted(self._everything.clock_macros):
            yield f"it uses {macro}"
        if scanner.has_computed_test(self._everything, self._users):
            yield "it uses __has_include with a name that comes from a macro"

    def _reasons_not_to_cache(self, search: folders.Search, read: list[str], unread: set[str]
                              ) -> Iterator[str]:
        yield from self._reasons_in_text()
        for path in unread:
            if path.replace("\\", "/") in self._headers:  # as nvcc would list it
                yield f"{path} may be misspelled in the compiler's list of headers"
        for path in self._changed_meanwhile(search, read, unread):
            yield f"{path} may have changed during the build"

    def _changed_meanwhile(self, search: folders.Search, read: list[str], unread: set[str]
                           ) -> Iterator[str]:
        """Yield the paths for which the compiler may have found something else than we did."""
        paths = Paths(self._start)
        yield from (path for path in read if not paths.is_unchanged(path))
        for path in [*unread, *self._search_dirs]:
            place = paths.follow(path)
            if not place.is_steady or (path in unread and not place.status):
                yield path
        # A header that was only tested for leaves no trace in the list if it is then removed.
        for name in self._users.tested:
            for path in {os.path.join(root, name[1:-1]) for root in search.roots}:
                place = paths.follow(path)
                if place.may_be_removed or not place.is_steady:
                    yield path
