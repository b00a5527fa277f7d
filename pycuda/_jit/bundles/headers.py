"""Whether a call would read the same headers of the program as a recorded one did.

The program may have moved, so a header is known by its path below one of the call's folders: that
of a source file, or one on the include path. A *view* of such a folder lists the files in it that
the compiler may have looked for, with a digest of each that it read. So an edited, a removed and a
newly shadowing header all change a view. The toolkit's, the system's and PyCUDA's own headers are
in no view. A toolkit's folder may hold other files too, as in a conda environment. Those need not
be there when the program runs, but must not differ.
"""
from __future__ import annotations

import codecs
import functools
import hashlib
import os
import posixpath
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pycuda._jit.base.files import read_file
from pycuda._jit.build.request import Request
from pycuda._jit.cache.folders import search_for, with_slashes
from pycuda._jit.compilers.source import INCLUDE_DIR
from pycuda._jit.toolkit import locate


#: The files by their relative paths. The digest is empty for one that was not read.
View = dict[str, str]

_ABSOLUTE_INCLUDE = r'(?m)^([ \t]*#[ \t]*include[ \t]*["<])((?:[A-Za-z]:)?[/\\][^"\n>]*)'
_INCLUDE = r'#\s*(?:include\w*|import|embed)\s*["<]([^"\n\0>]+)'
_EMBED = r"#\s*embed\b"
_HEADER_NAME = r'["<]([^"\n\0<>]{1,255})[">]'
_SYSTEM_FOLDERS = ("/usr/include/", "/usr/lib/gcc/")
# A toolkit's own files are known by their places in it, or by their licence.
_TOOLKIT_FILE = (r"include/(targets/x64/)?(cccl|crt|cub|cuda|nv|thrust)/"
                 r"|.*/(lib)?cu(dadevrt|dart|blas|fft|rand|solver|sparse)\w*\.(a|lib)$")
_TOOLKIT_LICENCE = rb"NOTICE TO (LICENSEE|USER)|NVIDIA CORPORATION and its licensors"


def without_folders(text: str) -> str:
    """Return source *text* with each absolute path that it includes cut down to the file's name."""
    return re.sub(_ABSOLUTE_INCLUDE, lambda found: f"{found[1]}/{os.path.basename(found[2])}", text)


def _texts(request: Request) -> list[str]:
    return [*(given.text for given in request.inputs if given.text),
            *(text for _, text in request.headers)]


def _own_folders(request: Request) -> list[str]:
    """Return the folder of each file that the call names, in a fixed order."""
    files = [given.path for given in request.sources if given.path]
    files += filter(os.path.isabs, request.options.values("-include"))
    for text in _texts(request):
        files += [path for _, path in re.findall(_ABSOLUTE_INCLUDE, text)]
    return [os.path.dirname(path) for path in files]


def _include_path(request: Request) -> list[str]:
    environment, ambient = request.settings.environment, request.settings.nvcc_options()
    folders = [*request.options.values("-I"), *ambient.values("-I"),
               *environment.get("CPATH", "").split(os.pathsep),
               *request.options.include_dirs(), *ambient.include_dirs(),
               *environment.get("CPLUS_INCLUDE_PATH", "").split(os.pathsep)]
    return [folder for folder in dict.fromkeys(folders) if os.path.isabs(folder)]


def named_folders(request: Request) -> list[str]:
    """Return all folders in which the call has the compiler look for headers."""
    return [*_own_folders(request), *_include_path(request)]


def _of_the_program(folders: Iterable[str]) -> list[str]:
    return [folder for folder in folders if os.path.isdir(folder) and not is_system(folder)]


def is_system(folder: str) -> bool:
    """Whether the headers in *folder* come with a toolkit, the operating system or PyCUDA."""
    is_toolkits = "include" in os.path.realpath(folder).split(os.sep) and _toolkit_of(folder)
    return bool(is_toolkits) or _is_below(folder, *_SYSTEM_FOLDERS, INCLUDE_DIR)


def _is_below(path: str, *folders: str) -> bool:
    starts = [os.path.join(os.path.realpath(folder), "") for folder in folders]
    return (os.path.realpath(path) + os.sep).startswith(tuple(starts))


def _toolkit_of(folder: str) -> str | None:
    """Return the toolkit that has *folder* among its libraries' folders, or in its ``include``."""
    path = os.path.realpath(folder)
    parts, parent = path.split(os.sep), os.path.dirname(path)
    roots = [os.sep.join(parts[:index]) for index, part in enumerate(parts) if part == "include"]
    roots += [root for root in (parent, os.path.dirname(parent))
              if path in locate.library_dirs(root)]
    return next(filter(_is_toolkit, roots), None)


def _is_toolkit(root: str) -> bool:
    if os.path.isfile(os.path.join(root, "include", "driver_types.h")):
        runtime = locate.static_library("cudadevrt")
        return locate.first_file(locate.library_dirs(root), runtime) is not None
    return root.split(os.sep)[-3:-1] in (["site-packages", "nvidia"], ["dist-packages", "nvidia"])


def is_toolkit_library(path: str) -> bool:
    """Whether *path* is a static library in a toolkit's folder, or a copy of ``cudadevrt``."""
    if os.path.basename(path) == locate.static_library("cudadevrt"):
        return True
    # conda has links among other libraries.
    return path.endswith((".a", ".lib")) and bool(
        _toolkit_of(os.path.dirname(os.path.realpath(path))))


def digest_of_source(content: bytes, exact: bool = False) -> str:
    """Unless *exact* is set, line endings and a byte order mark do not count.

    Git and editors change them, and they matter only to ``#embed``.
    """
    if not exact:
        content = content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()


def _digest_of_file(path: str, exact: bool) -> str | None:
    try:
        with open(path, "rb") as file:
            return digest_of_source(file.read(), exact)
    except OSError:
        return None


def _names_in(folder: str) -> set[str]:
    try:
        return {"..", *map(str.lower, os.listdir(folder))}
    except OSError:
        return set()


class Files:
    """The files that a call can see. Each is read once, however many records are compared."""

    def __init__(self, request: Request) -> None:
        self.own, self.searched = _own_folders(request), _of_the_program(_include_path(request))
        self.has_folders = bool(
            self.own or _of_the_program(request.options.values("-I", "-isystem")))
        self.digest = functools.cache(_digest_of_file)
        self._names_in = functools.cache(_names_in)
        self._is_file = functools.cache(os.path.isfile)
        self._toolkits = functools.cache(lambda: {sys.prefix, *filter(None, map(
            _toolkit_of, [*named_folders(request), *request.options.library_dirs]))})

    def present(self, folder: str, subfolders: Iterable[str], names: Mapping[str, Sequence[str]]
                ) -> set[str]:
        """Return the files that the *names* lead to from each of the *subfolders* of *folder*.

        The names are grouped by their first part, in lower case.
        """
        paths = (posixpath.join(subfolder, name) for subfolder in subfolders
                 for first in names.keys() & self._names_in(os.path.join(folder, subfolder))
                 for name in names[first])
        return {path for path in paths if self._is_file(os.path.join(folder, path))}

    def difference(self, described: Mapping[str, Any]) -> str | None:
        """Return a file that is not as it was when the record was made, or None if all are."""
        if self.has_folders and not described["had_folders"]:
            return "the include path"
        exact = described["exact"]
        beside_toolkit = [(os.path.join(root, name), digest)
                          for name, digest in described.get("beside_toolkit", {}).items()
                          for root in self._toolkits()]
        for path, digest in [*described["elsewhere"].items(), *beside_toolkit]:
            if self.digest(path, exact) not in (None, digest):  # which need not be shipped
                return str(path)
        for path, was_there in described.get("tested", {}).items():
            if self._is_file(path) != was_there:
                return str(path)
        for path, neighbours in described.get("neighbours", {}).items():
            now = self.present(folder := os.path.dirname(path), [""], described["names"])
            if self._is_file(path) and now != set(neighbours):
                return os.path.join(folder, min(now ^ set(neighbours)))

        def present(folder: str) -> set[str]:
            return self.present(folder, described["subfolders"], described["names"])

        own = [(folder, present(folder), view)
               for folder, view in zip(self.own, described["own"], strict=True) if view is not None]
        searched = [(folder, names) for folder in self.searched if (names := present(folder))]
        views = described["searched"]
        paired = [(*now, view) for now, view in zip(searched, views, strict=False)]
        for folder, names, view in own + paired:
            if names != view.keys():
                return os.path.join(folder, min(names ^ view.keys()))
            for name, digest in view.items():
                if digest and self.digest(path := os.path.join(folder, name), exact) != digest:
                    return str(path)
        if len(searched) > len(views):
            folder, names = searched[len(views)]
            return os.path.join(folder, min(names))
        return str(min(views[len(searched)])) if len(views) > len(searched) else None


def describe(request: Request, paths: Iterable[str]) -> dict[str, Any]:
    """Return, as JSON, what :meth:`Files.difference` needs of a build that read the *paths*."""
    files = Files(request)
    own, searched = files.own, files.searched
    folders = [folder for folder in [*own, *searched] if not is_system(folder)]
    everything = list(paths)
    paths = [path for path in everything if not is_toolkit_library(path)]
    system = {folder for folder in set(map(os.path.dirname, paths)) if is_system(folder)}
    programs = [path for path in paths if os.path.dirname(path) not in system]
    texts = _texts_of_the_program(request, programs)
    exact = any(re.search(_EMBED, text) for text in texts)
    digests = {os.path.realpath(path): files.digest(path, exact) or "" for path in programs}

    tested = _possibly_tested(texts)
    named = tested.union(*(re.findall(_INCLUDE, text) for text in texts))
    includes = [*{re.sub(r"(.*/include)/.*", r"\1", with_slashes(os.path.dirname(path)))
                  for path in paths}]
    # The system's headers are not known by their paths below the program's folders.
    _, spellings = search_for(programs, folders + includes, ["cuda_runtime.h", *named])
    _, system_spellings = search_for(set(paths) - set(programs), includes)
    names: dict[str, list[str]] = {}
    for name in sorted(spellings | system_spellings):
        names.setdefault(name.partition("/")[0].lower(), []).append(name)

    subfolders, unseen = _subfolders(files, folders, names, set(digests))
    unseen -= {os.path.realpath(given.path) for given in request.inputs if given.path}

    others = _beside_toolkit(set(everything) - set(programs))
    elsewhere = {path: files.digest(path, exact) for path in sorted([*unseen, *others])}

    def view(folder: str) -> View:
        return {name: digests.get(os.path.realpath(os.path.join(folder, name)), "")
                for name in sorted(files.present(folder, subfolders, names))}

    return {"names": names, "subfolders": subfolders, "exact": exact,
            "had_folders": files.has_folders,
            "own": [view(folder) if folder in folders else None for folder in own],
            "searched": [found for found in map(view, searched) if found],
            "elsewhere": {path: digest for path, digest in elsewhere.items() if digest},
            "neighbours": {path: sorted(files.present(os.path.dirname(path), [""], names))
                           for path in programs if os.path.realpath(path) in unseen},
            "beside_toolkit": {name: elsewhere[path] for path, name in others.items()},
            "tested": {path: os.path.isfile(path) for path in sorted(tested)
                       if os.path.isabs(path)}}


def _beside_toolkit(paths: Iterable[str]) -> dict[str, str]:
    """Return those that are in a toolkit's folders but not its own, with their places in it."""
    found, toolkit_of = {}, functools.cache(_toolkit_of)
    for path in sorted(map(os.path.realpath, paths)):
        root = toolkit_of(os.path.dirname(path))
        if root and not _is_below(path, *_SYSTEM_FOLDERS, INCLUDE_DIR):
            name = os.path.relpath(path, root).replace(os.sep, "/")
            if not (re.match(_TOOLKIT_FILE, name)
                    or re.search(_TOOLKIT_LICENCE, read_file("", path))):
                found[path] = name
    return found


def _possibly_tested(texts: Sequence[str]) -> set[str]:
    """A macro may pass a name to ``__has_include``, so all in quotes or brackets counts."""
    if not any("has_include" in text.lower() for text in texts):
        return set()
    return {name for text in texts
            for name in re.findall(_HEADER_NAME, re.sub(_ABSOLUTE_INCLUDE + '[">]', "", text))}


def _texts_of_the_program(request: Request, paths: Sequence[str]) -> list[str]:
    """Return the call's sources and macros, and the headers at the *paths*."""
    files = [given.source_text() for given in request.sources if given.path]
    return [*_texts(request), *files, *request.options.values("-D", "-Xcompiler"),
            *(read_file("", path).decode(errors="surrogateescape") for path in paths)]


def _subfolders(files: Files, folders: Sequence[str], names: Mapping[str, Sequence[str]],
                read: set[str]) -> tuple[list[str], set[str]]:
    """Return where the files that were *read* are below the *folders*, and those that are not.

    An ``#include`` looks beside the header that holds it, so these places are searched too.
    """
    subfolders, unseen = {""}, set(read)
    for folder in folders:
        waiting, seen = {""}, set()
        while waiting:
            found, waiting = sorted(files.present(folder, waiting, names), key=len), set()
            for name in found:
                path = os.path.realpath(os.path.join(folder, name))
                place = os.path.realpath(os.path.join(folder, posixpath.dirname(name)))
                if path in read:
                    unseen.discard(path)
                    if place not in seen:
                        seen.add(place)
                        waiting.add(posixpath.dirname(name))
            subfolders |= waiting
    return sorted(subfolders), unseen
