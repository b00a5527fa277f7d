"""Sorts nvcc's command-line options into those that steer a build and those to pass on."""
from __future__ import annotations

import os
import re
import shlex
from typing import TYPE_CHECKING, NamedTuple

from pycuda._errors import InputError


if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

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
    cudart cudadevrt x default-stream compress-mode frandom-seed device-stack-protector""")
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


class Options(NamedTuple):
    flags: tuple[Flag, ...] = ()  # for the compiler, in order
    arch: str | None = None
    code: str | None = None
    relocatable: bool = False
    lto: bool = False
    libraries: tuple[str, ...] = ()
    library_dirs: tuple[str, ...] = ()

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.flags if name in names and value is not None]

    def passed_on(self, name: str) -> list[str]:
        """Return the single words that an option such as ``-Xptxas`` passes to another program."""
        return [word for value in self.values(name) for word in split_passed_on(value)]

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.flags)

    def include_dirs(self) -> list[str]:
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


def absolute(path: str) -> str:
    # Not abspath, which gives "link/.." another meaning.
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)


def _flags(arguments: Iterable[str], depth: int = 0) -> Iterator[Flag]:
    remaining = iter(arguments)
    for argument in remaining:
        name, value = argument, None
        if argument in _WITH_VALUE:
            value = next(remaining, None)
            if value is None:
                raise InputError(f"the option {argument} needs a value.")
        elif argument in _SWITCHES or argument.startswith("-ldir=") or argument in _NOT_LIBRARIES:
            pass
        elif (joined := re.fullmatch(r"(-[\w-]+)[= ](.*)", argument, re.DOTALL)
              ) and joined[1] in _WITH_VALUE:
            name, value = joined.groups()
        elif re.match(r"-[DUIlL].|-[Ot]\d", argument, re.DOTALL):
            name, value = argument[:2], argument[2:]

        name = _WITH_VALUE.get(name) or _SWITCHES.get(name, name)
        if name == "-optf" and value:
            for path in split_paths(value):
                yield from _flags(_read_options_file(path, depth), depth + 1)
        else:
            yield name, value


def _read_options_file(path: str, depth: int) -> list[str]:
    try:
        if depth > 15:
            raise ValueError("it includes itself")
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            return split_words(file.read())
    except (OSError, ValueError) as error:
        raise InputError(f"the options file {path} cannot be read: {error}") from None


def split_words(text: str) -> list[str]:
    """Split an options file or a variable such as ``NVCC_APPEND_FLAGS``."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.quotes = True, "", '"'
    if os.sep == "\\":
        lexer.escape = ""
    return list(lexer)


def parse(arguments: Iterable[str | os.PathLike[str]]) -> Options:
    given = [os.fspath(each) if isinstance(each, os.PathLike) else each for each in arguments]
    if isinstance(arguments, str) or not all(isinstance(each, str) for each in given):
        raise TypeError(f"options must be a list of strings, not {arguments!r}")
    if any("\0" in each for each in given):
        raise InputError("an option holds a NUL character.")
    found = Options()
    flags: list[Flag] = []
    for name, value in _flags(given):
        text = value or ""
        if name == "-arch":
            found = found._replace(arch=value)
        elif name == "-code":
            found = found._replace(code=f"{found.code},{value}" if found.code else value)
        elif name in ("-dc", "-dw") or (name == "-rdc" and value in ("true", "false")):
            found = found._replace(relocatable=name == "-dc" or value == "true")
        elif name in ("-dlto", "-lto"):
            found = found._replace(lto=True)
        elif name == "-l":
            found = found._replace(libraries=(*found.libraries, *split_list(text)))
        elif name == "-L":
            found = found._replace(library_dirs=(*found.library_dirs, *split_paths(text)))
        elif name in ("-I", "-isystem"):
            flags += [(name, path) for path in split_paths(text)]
        elif name == "-include":  # found here, or else on the include path
            flags += [(name, absolute(path) if os.path.isfile(path) else path)
                      for path in ([text] if os.path.isfile(text) else split_list(text))]
        elif name not in _OUTPUTS:
            flags.append((name, value))
    return found._replace(flags=tuple(flags))
