"""The text that either compiler is given for a job."""
from __future__ import annotations

import os
import re
import sys
from collections import Counter

from pycuda._errors import InputError
from pycuda._jit.base.files import write_file
from pycuda._jit.base.options import split_list
from pycuda._jit.compilers.interface import Job
from pycuda._jit.cxx import lexer


#: PyCUDA's own headers.
INCLUDE_DIR = os.path.normpath(os.path.join(os.path.abspath(__file__), "../../../cuda"))

#: What the messages of either compiler call the file that holds the name expressions.
EXPRESSIONS_FILE = "name_expressions"

# A line end for nvcc, but not for NVRTC. GCC also takes spaces after a backslash as part of it.
_ODD_LINE_END = r"\r(?!\n)" if sys.platform == "win32" else r"\r(?!\n)|(?<=\\)[ \t]+(?:\r\n?|\n)"
# NVRTC takes each byte in these for a character.
_UNICODE_LITERAL = r"""(?:u8|[uUL])(?:"(?:\\\r?.|[^"\\\n])*"|'[^'\\\n]')"""

_CXX_HEADER = r'#\s*include\s*[<"](cub/|thrust/|cuda/std/|cooperative_groups\.h)'


def encode(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError as error:
        raise InputError(f"the source is not valid Unicode: {error}") from None


def portable(text: str) -> str:
    """Return *text* in a spelling that NVRTC reads as nvcc reads the original."""
    def escaped(literal: str) -> str:
        return re.sub(r"[^\x00-\x7f\udc80-\udcff]", lambda c: f"\\U{ord(c[0]):08x}", literal)

    text = re.sub(_ODD_LINE_END, "\n", text)
    is_plain = text.isascii() or not re.search(r"""[uUL8]["']""", text)
    return text if is_plain else lexer.replace_in_code(_UNICODE_LITERAL, escaped, text)


def macros(value: str) -> list[str]:
    """Return the items of a ``-D`` or ``-U``, less the escapes that nvcc and its shell remove."""
    items = split_list(value)
    if sys.platform == "win32":
        return items
    return [re.sub(r"\\([\\`$])", r"\1", re.sub(r"\\(.)", r"\1", item)) for item in items]


def body(job: Job, text: str) -> str:
    """Wrap *text* and add the epilogue, so that its lines keep their numbers."""
    if job.wrap:
        # On a blank first line, the wrapper also leaves kernel.cu right for a debugger.
        opening = "" if text.lstrip(" \t\r").startswith("\n") else "\n#line 1\n"
        text = f'extern "C" {{{opening}{text}\n\n}}'
    return f"{text}\n\n{job.epilogue}"


def wrapper_must_fail(job: Job) -> bool:
    """Return True only if the job's text certainly cannot compile inside ``extern "C"``.

    It spots the plain cases, a template or a C++ library, to save a compile.
    """
    if not re.search(r"template|cub/|thrust/|cuda/std/|cooperative_groups", job.text):
        return False
    text, defined = job.text, " ".join(job.options.values("-D"))
    if lexer.is_ambiguous(text) or job.options.has("-include") or re.search(r"C\+\+|}", defined):
        return False
    # After these directives, the text can be neither left out nor inside extern "C++".
    harmless = r"#\s*(define|pragma)"
    if not (job.headers or job.options.include_dirs()):
        harmless += r"|#\s*include\s*<\w+(\.h)?>"
    seen: Counter[str] = Counter()
    for token in lexer.find_in_code(r'#[^\n]*|"C\+\+"|template\b|[(){}]', text):
        seen[token] += 1
        if '"C++"' in token or seen["}"] > seen["{"]:  # the text leaves the wrapper
            return False
        if (token == "template" and seen["("] == seen[")"]) or re.match(_CXX_HEADER, token):
            return True
        if token.startswith("#") and not re.match(harmless, token):
            return False
    return False


def in_memory(job: Job) -> list[bytes]:
    """Return all text of the job that is in no header file."""
    texts = [job.text, *dict(job.headers).values(), *job.options.values("-D", "-Xcompiler")]
    return [encode(text) for text in texts]


def own_folder(job: Job) -> list[str]:
    """Return the folder of the job's file, if it has one."""
    return [os.path.dirname(job.path)] if job.path else []


def write_headers(job: Job, folder: str) -> list[str]:
    """Write the headers in memory below *folder*, and return the folders to search for them."""
    for name, text in job.headers:
        write_file(folder, os.path.join("headers", name), encode(portable(text)))
    return [os.path.join(folder, "headers")] if job.headers else []
