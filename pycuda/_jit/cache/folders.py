"""The folders in which a new or a removed file would change what a compile finds.

A compiler lists the headers that it read, but neither how they were spelled nor where else it
looked. So every spelling that is possible counts, in every folder where a search can start.
"""
from __future__ import annotations

import functools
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
        names = functools.cache(lambda: set(self.names.split("/")))  # which most hits do not need
        return stamps.first_changed(self.records, lambda path: _digest(entries_in(path, names())))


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
               ) -> tuple[list[str], set[str]]:
    """Describe the search that led to *headers*, and also looked for the *named* ones.

    Return the folders where it may have started, and the relative paths that it may have tried.
    """
    by_folder: dict[str, list[str]] = {}
    for path in headers:
        folder, _, name = with_slashes(path).rpartition("/")
        by_folder.setdefault(folder, []).append(name)
    roots = {with_slashes(folder).rstrip("/") for folder in search_dirs}
    roots.update(by_folder)  # for an #include in quotes

    spellings: set[str] = set()
    searched = {with_slashes(spelled).rstrip("/") for folder in search_dirs
                for spelled in (folder, os.path.realpath(folder))}  # as some compilers list it
    for folder, file_names in by_folder.items():
        parts, is_below_a_root = folder.split("/"), False
        for end in range(1, len(parts) + 1):
            prefix, tail = "/".join(parts[:end]), "/".join(parts[end:])
            # The host compiler may search folders of its own, at or below one that is known here.
            is_below_a_root = is_below_a_root or prefix in roots or prefix in searched
            # Otherwise "../a.h" was found beside its includer, which is the first place to look.
            if prefix in searched or (is_below_a_root and not tail.startswith("..")):
                spellings.update(_joined(tail, file_names))
    for spelling in map(with_slashes, named):
        folder, _, name = spelling.rpartition("/")
        if os.path.isabs(spelling):
            roots.add(folder)
            folder = ""
        spellings.update(_joined(folder, [name]))
    return sorted(root if "/" in root else root + "/" for root in roots), spellings  # "/" or "C:/"


def _joined(folder: str, file_names: Iterable[str]) -> list[str]:
    prefix = "".join(f"{part}/" for part in folder.split("/") if part not in ("", "."))
    return [prefix + name for name in file_names if name]


def record(roots: Iterable[str], spellings: Iterable[str]) -> tuple[Folders, set[str]]:
    """Record the folders of a search. Raise :exc:`OSError` if one cannot be listed.

    Also return the files that the search can find.
    """
    wanted = {spelling.lower() for spelling in spellings}
    on_the_way = {path[:slash.end()] for path in wanted for slash in re.finditer(r"/", path)}
    names = frozenset(part for path in wanted for part in path.split("/"))
    records, entries = {}, {}
    files = set()
    to_visit = [(root, "") for root in roots]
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
