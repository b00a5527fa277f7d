"""The job of compiling one source, and the text that either compiler is given for it."""
from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, NamedTuple

from pycuda._errors import InputError
from pycuda._jit import process


if TYPE_CHECKING:
    from pycuda._jit.depends import Depends
    from pycuda._jit.options import Options

#: PyCUDA's own headers.
INCLUDE_DIR = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "cuda")

COMMENT = r"//(?:\\\n|[^\n])*|/\*.*?\*/"

_MAY_INCLUDE = re.compile(r"include|import|embed")
_LEXEME = re.compile(
    COMMENT + r"|(?P<directive>#(?:\\\n|[^\n])*)|R?\"(?:\\.|[^\"\\])*\"|'(?:\\.|[^'\\])'"
    r"|(?P<word>\w+|[{}])", re.DOTALL)
_CXX_HEADER = re.compile(r'#\s*include\s*[<"](cub/|thrust/|cuda/std/|cooperative_groups\.h)')


class Job(NamedTuple):
    """All that decides the result, apart from the compiler and the files that it reads."""

    text: str | None  # None for a file
    path: str | None
    options: Options
    arch: str | None
    output: str  # "cubin", "ptx", "fatbin" or "ltoir"
    wrap: bool = False
    headers: tuple[tuple[str, str], ...] = ()
    expressions: tuple[str, ...] = ()
    epilogue: str = ""


class Output(NamedTuple):
    data: bytes
    log: str
    #: The symbol of each name expression, or of the variable that points to it.
    symbols: dict[str, str]
    depends: Depends | None


def encode(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError as error:
        raise InputError(f"the source is not valid Unicode: {error}") from None


def body(job: Job, text: str) -> str:
    """Wrap *text* and add the epilogue, so that its lines keep their numbers."""
    if job.wrap:
        # On a blank first line, the wrapper also leaves kernel.cu right for a debugger.
        opening = "" if text.lstrip(" \t\r").startswith("\n") else "\n#line 1\n"
        text = f'extern "C" {{{opening}{text}\n\n}}'
    return f"{text}\n\n{job.epilogue}"


def wrapper_must_fail(text: str) -> bool:
    """Spot the plain cases of C++ that ``extern "C"`` breaks, to save a compile. No is safe."""
    if not re.search(r"template|cub/|thrust/|cuda/std/|cooperative_groups", text):
        return False
    depth = 0
    for lexeme in _LEXEME.finditer(text):
        directive, word = lexeme["directive"], lexeme["word"]
        depth += (word == "{") - (word == "}")
        if "C++" in lexeme[0] or depth < 0:
            return False
        if directive and not re.match(r"#\s*(define|pragma|include\s*<\w+(\.h)?>)", directive):
            return bool(_CXX_HEADER.match(directive))
        if word == "template" or _CXX_HEADER.match(directive or ""):
            return True
    return False


def spliced(text: str) -> str:
    """Join each line that ends in a backslash to the next."""
    return text.replace("\\\n", "").replace("\\\r\n", "")


def may_include(text: str) -> bool:
    return bool(_MAY_INCLUDE.search(spliced(text)))


def in_memory(job: Job) -> list[bytes]:
    """Return all text of the job that is in no file."""
    texts = [job.text or "", *dict(job.headers).values(), *job.options.values("-D", "-Xcompiler")]
    return [encode(text) for text in texts]


def write_headers(job: Job, folder: str) -> list[str]:
    """Write the headers in memory below *folder*, and return the folders to search for them."""
    for name, text in job.headers:
        process.write_file(folder, os.path.join("headers", name), encode(text))
    return [os.path.join(folder, "headers")] if job.headers else []
