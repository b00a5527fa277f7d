"""Has nvcc list the headers that it reads, and turns the list into a record for the cache."""
from __future__ import annotations

import os
import re
import sys

from pycuda._jit.base.files import read_file
from pycuda._jit.base.options import Options, split_passed_on
from pycuda._jit.base.settings import Settings
from pycuda._jit.cache import recording, stability
from pycuda._jit.cache.dependencies import Dependencies
from pycuda._jit.compilers import source
from pycuda._jit.compilers.interface import Job
from pycuda._jit.compilers.nvcc.arguments import Arguments, include_line
from pycuda._jit.cxx import lexer
from pycuda._jit.toolkit import locate
from pycuda._jit.toolkit.describe import Toolkit


_HOST_INCLUDE_DIRS = [] if locate.WINDOWS else ["/usr/local/include", "/usr/include"]
_FILE = "kernel.d"
_GCC_TARGET = "make"  # which gcc is told to name, and by which its rule is known from nvcc's
_SEARCH_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")
# Their values are text, or paths that are watched in other ways.
_OPTIONS_WITHOUT_FILES = ("-D", "-U", "-I", "-isystem", "-include", "-ccbin")


class Listing:
    """For one run on *text*, which follows at once. The *job* has the environment's flags too."""

    def __init__(self, job: Job, text: str, toolkit: Toolkit, settings: Settings) -> None:
        self._job = job
        # The text of the source's own file is part of the job, and so is no dependency.
        self._own_file = job.path and text == include_line(job.path) and os.path.normpath(job.path)
        self._is_gcc = _is_gcc(toolkit.host_compiler or "")
        named = _paths_in_options(job.options)
        # These are read whatever the text says.
        self._forced_files = [*filter(os.path.isabs, job.options.values("-include")),
                              *filter(os.path.isfile, named)]
        self._user_dirs = [*job.options.include_dirs(), *_folders_in(settings, *_SEARCH_VARIABLES),
                           *filter(os.path.isdir, named)]
        self._system_dirs = [
            source.INCLUDE_DIR, *_HOST_INCLUDE_DIRS,
            *(folder for folder in toolkit.include_dirs if folder not in self._user_dirs)]
        if locate.WINDOWS:
            self._system_dirs += _folders_in(settings, "INCLUDE")

        #: Whether headers can come from elsewhere than the system and the source's own folder.
        self.has_other_headers = bool(self._user_dirs or toolkit.adds_includes
                                      or job.options.has("-include", "-Xcompiler"))
        self._includes = lexer.may_include(text) or job.options.has("-include")
        self._needed = self.has_other_headers or self._includes
        self._possible = not hides_what_it_reads(job.options)

        # A relative folder starts in the scratch folder, where nothing else can appear.
        self._user_dirs = list(filter(os.path.isabs, self._user_dirs))
        beside = [os.path.dirname(path) for path in self._forced_files]
        self._user_dirs += source.own_folder(job)
        self._start = stability.begin([*self._user_dirs, *beside], self._system_dirs)

    def options(self) -> list[str]:
        """Return the options that write the list to a file in nvcc's folder."""
        if not (self._needed and self._possible):
            return []
        by_nvcc = ["-MD", "-MF", _FILE]
        if not self._is_gcc:
            return by_nvcc
        # Otherwise the list has a system header's target, in place of a symlink to it.
        exact = "-Xcompiler=-fno-canonical-system-headers"
        # nvcc makes the list in a second pass of the preprocessor, which large headers make slow.
        # gcc makes it on the side, but only for the last of a fatbin's architectures.
        if self._includes and self._job.output != "fatbin":
            return [exact, f"-Xcompiler=-MD,-MT,{_GCC_TARGET},-MF,{_FILE}"]
        return [exact, *by_nvcc]

    def dependencies(self, arguments: Arguments) -> Dependencies | None:
        """Record the finished run, while the folder of its *arguments* still exists."""
        rule = read_file(arguments.folder, _FILE)
        if not self._possible or (self._needed and not rule):
            return None
        listed = filter(None, map(arguments.outside_path, paths_in_rule(rule)))
        headers = [path for path in listed if os.path.normpath(path) != self._own_file]
        return recording.record(
            source.in_memory(self._job), [*headers, *self._forced_files],
            [*self._user_dirs, *self._system_dirs], self._system_dirs, self._start)


def paths_in_rule(data: bytes) -> list[str]:
    """Read the list, which gcc and nvcc each write as a make rule in a way of their own.

    A path that is misread leads nowhere, and the result is then not cached.
    """
    # On Windows, nvcc writes paths in the ANSI code page.
    text = data.decode("mbcs", "replace") if sys.platform == "win32" else os.fsdecode(data)
    target, _, paths = re.sub(r"\\\r?\n", "\n", text).partition(": ")
    if target == _GCC_TARGET:
        return [_unescape(path) for path in re.findall(r"(?:\\.|[^ \n])+", paths)]
    # nvcc puts each path on a line of its own, and escapes only spaces.
    lines = [line.strip(" \r") for line in paths.split("\n")]
    return [line.replace("\\ ", " ") for line in lines if line]


def _unescape(path: str) -> str:
    """Undo gcc's escapes. It doubles backslashes only where a space or a tab follows them."""
    path = re.sub(r"(\\*)\1\\([ \t])", r"\1\2", path)
    return path.replace("$$", "$").replace("\\#", "#")


def _folders_in(settings: Settings, *variables: str) -> list[str]:
    lists = [settings.environment.get(name, "") for name in variables]
    return list(filter(os.path.isabs, os.pathsep.join(lists).split(os.pathsep)))


def _paths_in_options(options: Options) -> list[str]:
    """Return what looks like an absolute path, as in ``-Xcompiler -specs=/my.specs``."""
    words = [word for name, value in options.without(*_OPTIONS_WITHOUT_FILES).flags
             for word in split_passed_on(name if value is None else value)]
    values = [re.sub(r"^-[\w-]+=?", "", word) for word in words]
    return list(filter(os.path.isabs, values))


def _is_gcc(path: str) -> bool:
    real_path = os.path.realpath(path) if path else ""
    named_so = any(re.search(r"(gcc|g\+\+|gnu-c\+\+)[-.\d]*$", each) for each in (path, real_path))
    return named_so and "clang" not in real_path


def hides_what_it_reads(options: Options) -> bool:
    """Whether the *options* name files that we do not read, or spoil the list of headers."""
    return options.has("-MD", "-MMD") or any(
        re.search(r"(^|[ ,])(@|-P\b|-M)|-optf|--options-file", value)
        for value in options.values("-Xcompiler", "-Xptxas"))
