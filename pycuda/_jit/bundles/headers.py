"""Whether a call would read the same headers of the program as a recorded one did.

The program may have moved, so a header is known by its path below one of the call's folders: that
of a source file, or one on the include path. A *view* of such a folder lists the files in it that
the compiler may have looked for, with a digest of each that it read. So an edited, a removed and a
newly shadowing header all change a view. The toolkit's, the system's and PyCUDA's own headers are
in no view.
"""
from __future__ import annotations

import codecs
import hashlib
import os
import posixpath
import re
from typing import TYPE_CHECKING, Any

from pycuda._jit.base.options import parse_options, split_words
from pycuda._jit.compilers.source import INCLUDE_DIR
from pycuda._jit.toolkit import locate


if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence

    from pycuda._jit.base.options import Options
    from pycuda._jit.base.settings import Settings
    from pycuda._jit.build.request import Request

#: The files by their relative paths. The digest is empty for one that was not read.
View = dict[str, str]

_ABSOLUTE_INCLUDE = r'(?m)^([ \t]*#[ \t]*include[ \t]*["<])((?:[A-Za-z]:)?[/\\][^"\n>]*)'
_INCLUDE = r'#\s*(?:include\w*|import|embed)\s*["<]([^"\n>]+)'
_EMBED = r"#\s*embed\b"
_HEADER_NAME = r'["<]([^"\n<>]{1,255})[">]'
_SYSTEM_FOLDERS = ("/usr/include/", "/usr/lib/gcc/")


# {{{ the folders of a call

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


def ambient_options(settings: Settings) -> Options:
    """Return the options that nvcc takes from the environment."""
    return parse_options(split_words(settings.nvcc_flags) if settings.nvcc_flags else [])


def _of_the_program(folders: Iterable[str]) -> list[str]:
    return [folder for folder in dict.fromkeys(folders)
            if os.path.isabs(folder) and os.path.isdir(folder) and not is_system(folder)]


def _search_folders(request: Request) -> list[str]:
    """Return the include path, without the folders of the toolkit and the system."""
    environment, ambient = request.settings.environment, ambient_options(request.settings)
    folders = [*request.options.values("-I"), *ambient.values("-I"),
               *environment.get("CPATH", "").split(os.pathsep)]
    for options in (request.options, ambient):
        if options.has("-isystem", "-Xcompiler"):
            folders += options.include_dirs()
    return _of_the_program([*folders, *environment.get("CPLUS_INCLUDE_PATH", "").split(os.pathsep)])


def can_read_files(request: Request) -> bool:
    """Whether the call names any folder of the program."""
    named = request.options.values("-I", "-isystem")
    return bool(_own_folders(request) or _of_the_program(named))


def is_system(folder: str) -> bool:
    """Whether the headers in *folder* come with a toolkit, the operating system or PyCUDA."""
    path = os.path.realpath(folder)
    if (path + os.sep).startswith((*_SYSTEM_FOLDERS, os.path.realpath(INCLUDE_DIR) + os.sep)):
        return True
    parts = path.split(os.sep)
    return any(_is_toolkit(os.sep.join(parts[:index]))
               for index, part in enumerate(parts) if part == "include")


def _is_toolkit(root: str) -> bool:
    if os.path.isfile(os.path.join(root, "include", "driver_types.h")):
        runtime = locate.static_library("cudadevrt")
        return locate.first_file(locate.library_dirs(root), runtime) is not None
    return root.split(os.sep)[-3:-1] in (["site-packages", "nvidia"], ["dist-packages", "nvidia"])


def is_toolkit_library(path: str) -> bool:
    """Whether *path* is a static library that comes with a toolkit, or a copy of ``cudadevrt``."""
    if os.path.basename(path) == locate.static_library("cudadevrt"):
        return True
    if not path.endswith((".a", ".lib")):
        return False
    folder = os.path.dirname(os.path.realpath(path))  # conda has links among other libraries
    parent = os.path.dirname(folder)
    return any(folder in locate.library_dirs(root) and _is_toolkit(root)
               for root in (parent, os.path.dirname(parent)))

# }}}


# {{{ looking at a folder

def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


def digest_of_source(path: str, exact: bool = False) -> str | None:
    """Return None if the file cannot be read.

    Unless *exact* is set, line endings and a byte order mark do not count. Git and editors change
    them, and they matter only to ``#embed``.
    """
    content = _read(path)
    if content is None:
        return None
    if not exact:
        content = content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()


def _present(folder: str, subfolders: Iterable[str], names: Mapping[str, Sequence[str]]
             ) -> set[str]:
    """Return the files that the *names* lead to from each of the *subfolders* of *folder*.

    The names are grouped by their first part, in lower case.
    """
    found: set[str] = set()
    for subfolder in subfolders:
        try:
            entries = {entry.lower() for entry in os.listdir(os.path.join(folder, subfolder))}
        except OSError:
            continue
        for first in names.keys() & (entries | {".."}):
            paths = (posixpath.join(subfolder, name) for name in names[first])
            found.update(path for path in paths if os.path.isfile(os.path.join(folder, path)))
    return found

# }}}


# {{{ describing what a build read

def describe(request: Request, paths: Iterable[str]) -> dict[str, Any]:
    """Return, as JSON, what :func:`difference` needs to know of a build that read the *paths*."""
    own, searched = _own_folders(request), _search_folders(request)
    folders = [folder for folder in [*own, *searched] if not is_system(folder)]
    paths = list(paths)
    system = {folder for folder in set(map(os.path.dirname, paths)) if is_system(folder)}
    programs = [path for path in paths if os.path.dirname(path) not in system]
    texts = _texts_of_the_program(request, programs)
    exact = any(re.search(_EMBED, text) for text in texts)
    digests = {os.path.realpath(path): digest_of_source(path, exact) or "" for path in programs}

    spellings = {"cuda_runtime.h", *_spellings_in(texts)}
    for path in paths:
        spellings.update(_spellings_of(path, [] if os.path.dirname(path) in system else folders))
    names: dict[str, list[str]] = {}
    for name in sorted(spellings):
        names.setdefault(name.partition("/")[0].lower(), []).append(name)

    subfolders, unseen = _subfolders(folders, names, set(digests))
    unseen -= {os.path.realpath(given.path) for given in request.inputs if given.path}

    read = set(digests.values())

    def view(folder: str) -> View:
        found = {name: digest_of_source(os.path.join(folder, name), exact) or ""
                 for name in sorted(_present(folder, subfolders, names))}
        # By content, because gcc does not list the exact copy of a header with #pragma once.
        return {name: digest if digest in read else "" for name, digest in found.items()}

    return {"names": names, "subfolders": subfolders, "exact": exact,
            "had_folders": can_read_files(request),
            "own": [view(folder) if folder in folders else None for folder in own],
            "searched": [found for found in map(view, searched) if found],
            "elsewhere": {path: digests[path] for path in sorted(unseen) if digests[path]}}


def _texts_of_the_program(request: Request, paths: Sequence[str]) -> list[str]:
    """Return the call's sources and macros, and the headers at the *paths*."""
    files = [*paths, *(given.path for given in request.sources if given.path)]
    return [*_texts(request), *request.options.values("-D"),
            *((_read(path) or b"").decode(errors="surrogateescape") for path in files)]


def _spellings_in(texts: Sequence[str]) -> set[str]:
    """Return the relative names that the *texts* include, or may ask ``__has_include`` about."""
    asks = any("has_include" in text.lower() for text in texts)
    found = {name for text in texts for name in re.findall(_INCLUDE, text)}
    if asks:  # possibly through a macro, so anything in quotes or brackets counts
        found.update(name for text in texts for name in re.findall(_HEADER_NAME, text))
    return {_relative(name.replace("\\", "/").split("/")) for name in found
            if not os.path.isabs(name) and "\0" not in name} - {""}


def _relative(parts: Iterable[str]) -> str:
    return "/".join(part for part in parts if part not in ("", "."))


def _spellings_of(path: str, folders: Sequence[str]) -> list[str]:
    """Return the names under which an ``#include`` may have found the file at *path*."""
    starts = [os.path.join(spelled, "") for folder in folders
              for spelled in (folder, os.path.realpath(folder))]
    below = [path.removeprefix(start) for start in starts if path.startswith(start)]
    if below:  # the longest name ends with each of the others
        parts = max(below, key=len).replace(os.sep, "/").split("/")
    else:
        parts = os.path.normpath(path).replace(os.sep, "/").rpartition("/include/")[2].split("/")
        parts = parts[-1:] if not parts[0] or parts[0].endswith(":") else parts
    return [_relative(parts[start:]) for start in range(len(parts))]


def _subfolders(folders: Sequence[str], names: Mapping[str, Sequence[str]], read: set[str]
                ) -> tuple[list[str], set[str]]:
    """Return where the files that were *read* are below the *folders*, and those that are not.

    An ``#include`` looks beside the header that holds it, so these places are searched too.
    """
    subfolders, unseen = {""}, set(read)
    for folder in folders:
        waiting, seen = {""}, set()
        while waiting:
            found, waiting = sorted(_present(folder, waiting, names), key=len), set()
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

# }}}


# {{{ comparing

def difference(request: Request, described: Mapping[str, Any]) -> str | None:
    """Return a header that is not as it was when the record was made, or None if all are."""
    if not described["had_folders"] and can_read_files(request):
        return "the include path"
    exact = described["exact"]
    for path, digest in described["elsewhere"].items():  # which need not be shipped
        if digest_of_source(path, exact) not in (None, digest):
            return str(path)

    def present(folder: str) -> set[str]:
        return _present(folder, described["subfolders"], described["names"])

    own = [(folder, present(folder), view)
           for folder, view in zip(_own_folders(request), described["own"], strict=True)
           if view is not None]
    searched = [(folder, names) for folder in _search_folders(request)
                if (names := present(folder))]
    views = described["searched"]
    paired = [(*now, view) for now, view in zip(searched, views, strict=False)]
    for folder, names, view in own + paired:
        if name := _changed_file(folder, names, view, exact):
            return os.path.join(folder, name)
    if len(searched) > len(views):
        folder, names = searched[len(views)]
        return os.path.join(folder, min(names))
    return str(min(views[len(searched)])) if len(views) > len(searched) else None


def _changed_file(folder: str, names: set[str], view: View, exact: bool) -> str | None:
    if names != view.keys():
        return min(names ^ view.keys())
    for name, digest in view.items():
        if digest and digest_of_source(os.path.join(folder, name), exact) != digest:
            return name
    return None

# }}}
