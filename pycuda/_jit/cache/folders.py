"""The folders in which a new or a removed file would change what a compile finds.

A compiler lists the headers that it read, but neither how they were spelled nor where else it
looked. So every spelling that is possible counts, in every folder where a search can start.
"""
from __future__ import annotations

import os
import re
import time
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from pycuda._jit.cache import keys, stamps


class Folders(NamedTuple):
    """Each record's digest covers only the entries with these names."""

    names: str  # in lower case, and joined by "/"
    records: tuple[stamps.FileState, ...]

    def changed(self) -> str | None:
        """Return a folder in which one of the names has come or gone, if there is one."""
        suspects = stamps.with_other_stamps(self.records)
        names = set(self.names.split("/")) if suspects else set()
        for path, _, digest in suspects:
            try:
                if _digest(entries_in(path, names)) != digest:
                    return path
            except OSError:
                return path
        return None


class Search(NamedTuple):
    """Where a compile may have looked for headers, and for which."""

    roots: tuple[str, ...]
    spellings: frozenset[str]  # relative paths, with slashes


def entries_in(folder: str, names: Collection[str]) -> list[os.DirEntry[str]]:
    """Return the entries with these *names*."""
    try:
        with os.scandir(folder) as listing:
            return [entry for entry in listing if entry.name.lower() in names]
    except (FileNotFoundError, NotADirectoryError):
        return []


def _digest(entries: Iterable[os.DirEntry[str]]) -> str:
    names = [f"{entry.name}/" if entry.is_dir() else entry.name
             for entry in entries if entry.is_file() or entry.is_dir()]
    return keys.digest(os.fsencode("\0".join(sorted(names))))


def with_slashes(path: str) -> str:
    return path.replace(os.sep, "/")


def search_for(headers: Iterable[str], search_dirs: Sequence[str], named: Iterable[str] = ()
               ) -> Search:
    """Describe the search that led to *headers*, and also looked for the *named* ones."""
    by_folder: dict[str, list[str]] = {}
    for path in headers:
        folder, _, name = with_slashes(path).rpartition("/")
        by_folder.setdefault(folder, []).append(name)
    roots = {with_slashes(folder).rstrip("/") for folder in search_dirs}
    roots.update(by_folder)  # for an #include in quotes

    spellings: set[str] = set()
    searched = {with_slashes(spelled).rstrip("/") for folder in search_dirs
                for spelled in (folder, os.path.realpath(folder))}  # as some compilers list it
    prefixes = roots | searched
    for folder, file_names in by_folder.items():
        for prefix, tail in _splits(folder, prefixes):
            # Otherwise "../a.h" was found beside its includer, which is the first place to look.
            if prefix in searched or not tail.startswith(".."):
                spellings.update(_joined(tail, file_names))
    for spelling in map(with_slashes, named):
        folder, _, name = spelling.rpartition("/")
        if os.path.isabs(spelling):
            roots.add(folder)
            folder = ""
        spellings.update(_joined(folder, [name]))

    whole_roots = [root if "/" in root else root + "/" for root in roots]  # "/" or "C:/"
    return Search(tuple(sorted(whole_roots)), frozenset(spellings))


def _splits(folder: str, roots: Collection[str]) -> list[tuple[str, str]]:
    """Return each way to split *folder* into a prefix and a tail, at or below one of the *roots*.

    Those below a root are for the folders that only the host compiler knows to search.
    """
    components = folder.split("/")
    ends = range(1, len(components) + 1)
    first = next(end for end in ends if "/".join(components[:end]) in roots)
    return [("/".join(components[:end]), "/".join(components[end:]))
            for end in ends if end >= first]


def _joined(folder: str, file_names: Iterable[str]) -> list[str]:
    prefix = "".join(f"{part}/" for part in folder.split("/") if part not in ("", "."))
    return [prefix + name for name in file_names if name]


def record(search: Search) -> tuple[Folders, set[str]]:
    """Record the folders of a *search*. Raise :exc:`OSError` if one cannot be listed.

    Also return the files that the search can find.
    """
    wanted = {spelling.lower() for spelling in search.spellings}
    on_the_way = {path[:slash.end()] for path in wanted for slash in re.finditer(r"/", path)}
    names = frozenset(part for path in wanted for part in path.split("/"))
    records, entries = {}, {}
    files = set()
    to_visit = [(root, "") for root in search.roots]
    while to_visit:
        folder, relative = to_visit.pop()
        if folder not in records:
            records[folder], entries[folder] = _listing(folder, names)
        prefix = folder.rstrip("/") + "/"
        for entry in entries[folder]:
            path = relative + entry.name.lower()
            if f"{path}/" in on_the_way and entry.is_dir():
                to_visit.append((prefix + entry.name, f"{path}/"))
            elif path in wanted and entry.is_file():
                files.add(prefix + entry.name)
        if f"{relative}../" in on_the_way:
            to_visit.append((prefix + "..", f"{relative}../"))
    return Folders("/".join(sorted(names)), tuple(records.values())), files


def _listing(folder: str, names: frozenset[str]
             ) -> tuple[stamps.FileState, list[os.DirEntry[str]]]:
    now = time.time_ns()
    try:
        stamp = stamps.lasting_stamp(os.stat(folder), now)
    except (FileNotFoundError, NotADirectoryError):
        stamp = stamps.MISSING
    entries = entries_in(folder, names)
    # A symlink can get or lose its target while the folder stays as it is.
    if any(entry.is_symlink() for entry in entries):
        stamp = stamps.UNPROVEN
    return (folder, stamp, _digest(entries)), entries
