"""Sorts nvcc's command-line options into those that steer a build and those to pass on."""
from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pycuda._errors import InputError
from pycuda._jit.base.files import absolute


#: An option by its short name, and its value if it has one.
Flag = tuple[str, "str | None"]


def _spellings(table: str) -> dict[str, str]:
    """Read entries of the form ``short:long``, or ``both``."""
    pairs = [(entry.partition(":")[0], entry.rpartition(":")[2]) for entry in table.split()]
    return {name: f"-{short}" for short, long in pairs for name in (f"-{short}", f"--{long}")}


_WITH_VALUE = _spellings("""
    arch:gpu-architecture code:gpu-code gencode:generate-code rdc:relocatable-device-code
    D:define-macro U:undefine-macro I:include-path isystem:system-include include:pre-include
    l:library L:library-path optf:options-file ccbin:compiler-bindir O:optimize t:threads
    Xcompiler:compiler-options Xlinker:linker-options Xptxas:ptxas-options Xnvlink:nvlink-options
    Xarchive:archive-options Xcudafe Xcicc Xfatbin:fatbin-options std maxrregcount ftz prec-div
    prec-sqrt fmad dopt Ofc:Ofast-compile opt-info:optimization-info diag-error diag-suppress
    diag-warn split-compile jtd:jump-table-density brief-diag:brief-diagnostics Werror m:machine
    e:entries cudart cudadevrt x default-stream compress-mode frandom-seed
    device-stack-protector""")
_SWITCHES = _spellings("""
    dc:device-c dw:device-w dlto:dlink-time-opt lto G:device-debug g:debug w:disable-warnings
    lineinfo:generate-line-info use_fast_math extra-device-vectorization restrict cubin ptx fatbin
    ltoir c:compile ewp:extensible-whole-program res-usage:resource-usage expt-relaxed-constexpr
    extended-lambda expt-extended-lambda Wno-deprecated-gpu-targets Wno-deprecated-declarations
    allow-unsupported-compiler err-no:display-error-number no-err-no:no-display-error-number keep
    no-compress m64 MD:generate-dependencies-with-compile
    MMD:generate-nonsystem-dependencies-with-compile""")
_NOT_LIBRARIES = ("-lib", "-link", "-ldir")
_OUTPUTS = ("-cubin", "-ptx", "-fatbin", "-ltoir", "-c")
_RELOCATABLE: dict[Flag, bool] = {
    ("-dc", None): True, ("-rdc", "true"): True, ("-dw", None): False, ("-rdc", "false"): False}


class Options(NamedTuple):
    """The options of a call. Those that steer the build have fields of their own."""

    flags: tuple[Flag, ...] = ()  # for the compiler, in order
    arch: str | None = None
    code: str | None = None
    relocatable: bool = False
    lto: bool = False
    libraries: tuple[str, ...] = ()
    library_dirs: tuple[str, ...] = ()

    def values(self, *names: str) -> list[str]:
        """Return the values of the flags with one of these short *names*, in order."""
        return [value for name, value in self.flags if name in names and value is not None]

    def passed_on(self, name: str) -> list[str]:
        """Return the single words that an option such as ``-Xptxas`` passes to another program."""
        return [word for value in self.values(name) for word in split_passed_on(value)]

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.flags)

    def without(self, *names: str) -> Options:
        return self._replace(flags=tuple(flag for flag in self.flags if flag[0] not in names))

    def include_dirs(self) -> list[str]:
        """Return the folders that the options add to the search for headers."""
        for_host = " ".join(self.passed_on("-Xcompiler"))
        return self.values("-I", "-isystem") + re.findall(
            r"(?<!\S)-(?:I|isystem|iquote|idirafter) *(\S+)", for_host)


def split_list(value: str) -> list[str]:
    """Split as nvcc does: at commas that are neither quoted nor escaped."""
    items = re.findall(r'(?:\\.|"[^"]*"|[^,])+', value)
    return [item.replace("\\,", ",").replace('\\"', '"') for item in items]


def split_passed_on(value: str) -> list[str]:
    return [word for item in split_list(value) for word in item.split()]


def split_paths(value: str) -> list[str]:
    """Return absolute paths, because compilers run in a folder of their own."""
    paths = [value] if os.path.exists(value) else [p.strip('"') for p in split_list(value)]
    return [absolute(path) for path in paths]


def _split_argument(argument: str) -> Flag:
    """Separate an option from a value that is part of the same argument."""
    if argument in _SWITCHES or argument in _NOT_LIBRARIES or argument.startswith("-ldir="):
        return argument, None
    joined = re.fullmatch(r"(-[\w-]+)[= ](.*)", argument, re.DOTALL)
    if joined and joined[1] in _WITH_VALUE:
        return joined[1], joined[2]
    if re.match(r"-[DUIlL].|-[Ot]\d", argument, re.DOTALL):
        return argument[:2], argument[2:]
    return argument, None


def _flags(arguments: Iterable[str], depth: int = 0) -> Iterator[Flag]:
    """Yield each option by its short name, once for each file or folder that it lists.

    In place of an options file, yield its contents.
    """
    remaining = iter(arguments)
    for argument in remaining:
        if argument in _WITH_VALUE:
            name, value = argument, next(remaining, None)
            if value is None:
                raise InputError(f"the option {argument} needs a value.")
        else:
            name, value = _split_argument(argument)

        name = _WITH_VALUE.get(name) or _SWITCHES.get(name, name)
        if name == "-optf" and value:
            for path in split_paths(value):
                yield from _flags(_read_options_file(path, depth), depth + 1)
        elif name in ("-I", "-isystem", "-L"):
            yield from ((name, path) for path in split_paths(value or ""))
        elif name == "-include":
            yield from ((name, path) for path in _forced_headers(value or ""))
        elif name == "-l":
            yield from ((name, library) for library in split_list(value or ""))
        else:
            yield name, value


def _read_options_file(path: str, depth: int) -> list[str]:
    try:
        if depth > 15:
            raise ValueError("it includes itself")
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            text = file.read()
        if "\0" in text:
            raise ValueError("it is saved as UTF-16, or is not text. Save it as UTF-8.")
        return split_words(text)
    except (OSError, ValueError) as error:
        raise InputError(f"the options file {path} cannot be read: {error}") from None


def split_words(text: str) -> list[str]:
    """Split an options file or a variable such as ``NVCC_APPEND_FLAGS``."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.quotes = True, "", '"'
    if os.sep == "\\":
        lexer.escape = ""
    return list(lexer)


def parse_options(arguments: Iterable[str | os.PathLike[str]]) -> Options:
    """Read nvcc's command-line options. Relative paths start at the working directory."""
    flags, relocatable = [], False
    steering: dict[str, list[str]] = {
        "-arch": [], "-code": [], "-dlto": [], "-lto": [], "-l": [], "-L": []}
    for name, value in _flags(_checked(arguments)):
        if (name, value) in _RELOCATABLE:
            relocatable = _RELOCATABLE[name, value]
        elif name in steering:
            steering[name].append(value or "")
        elif name not in _OUTPUTS:
            flags.append((name, value))
    return Options(tuple(flags), arch=steering["-arch"][-1] if steering["-arch"] else None,
                   code=",".join(steering["-code"]) or None, relocatable=relocatable,
                   lto=bool(steering["-dlto"] or steering["-lto"]),
                   libraries=tuple(steering["-l"]), library_dirs=tuple(steering["-L"]))


def _checked(arguments: Iterable[str | os.PathLike[str]]) -> list[str]:
    given = [os.fspath(each) if isinstance(each, os.PathLike) else each for each in arguments]
    if isinstance(arguments, str) or not all(isinstance(each, str) for each in given):
        raise TypeError(f"options must be a list of strings, not {arguments!r}")
    if any("\0" in each for each in given):
        raise InputError("an option holds a NUL character.")
    return given


def _forced_headers(value: str) -> list[str]:
    """Return the headers of ``-include``. One that is not found here is on the include path."""
    names = [value] if os.path.isfile(value) else split_list(value)
    return [absolute(name) if os.path.isfile(name) else name for name in names]
