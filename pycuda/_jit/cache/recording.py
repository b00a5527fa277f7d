"""Works out what a compile depended on, from the list of the headers that it read."""
from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Sequence

from pycuda._jit.base import forks
from pycuda._jit.cache import folders, scanner, stamps
from pycuda._jit.cache.dependencies import Dependencies
from pycuda._jit.cache.stability import Paths, Start


_REMEMBERED = 20_000

#: A header's state, and what its text has.
_Header = tuple[stamps.FileState, scanner.Scan]
_known: dict[tuple[str, bool], _Header] = {}


def record(texts: Iterable[bytes], headers: Iterable[str], search_dirs: Sequence[str],
           system_dirs: Sequence[str], start: Start) -> Dependencies | None:
    """Record a compile of *texts* from memory, which read *headers*. All paths are absolute.

    *start* is what ``stability.begin`` returned before it. Headers below *system_dirs* are checked
    like any other, but are taken to be plainly written, and so get a quicker scan.

    Return None if one of the *headers* is not there, as when the compiler's list was misread.
    """
    system = tuple(spelled for folder in system_dirs
                   for spelled in (os.path.join(folder, ""), folders.with_slashes(folder) + "/"))
    # One thread at a time, so that the first reads the headers, and the others find them known.
    with forks.postponed:
        listed = {path: _header(path, path.startswith(system)) for path in headers}
    read = {path: header for path, header in listed.items() if header}
    scan = scanner.combine([*map(scanner.scan_text, texts), *(each for _, each in read.values())])
    # A list that is made from preprocessed text also has the names in #line directives.
    if any(os.path.basename(path) not in scan.line_names for path in listed.keys() - read):
        return None
    files = [state for state, _ in read.values()]
    if not files and not scan.tested:
        return Dependencies(uncacheable=scanner.why_uncacheable(scan))

    roots, spellings = folders.search_for(read, search_dirs, [*scan.tested, *scan.included])
    try:
        watched, found = folders.record(roots, spellings)
    except OSError as error:
        return Dependencies(tuple(files), (), f"{error.filename} cannot be listed")
    unread = found - set(map(folders.with_slashes, read))
    # A compiler lists only one of several equal files with "#pragma once".
    digests = {digest for _, _, digest in files}
    others = [_header(path, is_system=False) for path in sorted(unread)
              if not path.startswith(system)]
    files += [state for state, _ in filter(None, others) if state[2] in digests]

    # This comes after all reading, so that it also covers a change during that. A header that was
    # only tested for leaves no trace in the list if it is then removed.
    paths = Paths(start)
    tested = {os.path.join(root, name) for root in roots for name in scan.users_tested}
    changed = [path for path, _, _ in files if not paths.is_unchanged(path)]
    changed += [path for path in [*unread, *search_dirs, *tested] if not paths.is_steady(path)]
    reasons = [f"{path} may have changed during the build" for path in changed]
    reasons += [f"{path} may be misspelled in the compiler's list of headers"  # as nvcc would
                for path in unread if path.replace("\\", "/") in read]
    reason = reasons[0] if reasons else scanner.why_uncacheable(scan)
    return Dependencies(tuple(files), (watched,), reason)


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
        if paths.has_changed(folder) and os.path.realpath(folder) not in start.listings:
            found = [entry.path for entry in folders.entries_in(folder, names)]
            if not (found or ".." in folder) or not all(map(paths.is_steady, found)):
                return folder
    return None


def _header(path: str, is_system: bool) -> _Header | None:
    """Describe a header, or return None if *path* leads to no regular file that can be read."""
    try:
        status = os.stat(path)
        known = _known.get((path, is_system))
        if known and known[0][1] == stamps.stamp(status):
            return known
        if not stat.S_ISREG(status.st_mode):
            return None
        data, record, _ = stamps.read(path)
    except (OSError, ValueError):
        return None

    if len(_known) >= _REMEMBERED:
        _known.clear()
    found = _known[path, is_system] = record, scanner.scan_text(data, is_system)
    return found
