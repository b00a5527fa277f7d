"""The inputs of a call: source text, files, compiled code, and headers in memory."""
from __future__ import annotations

import io
import itertools
import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from pycuda._errors import InputError
from pycuda._jit.base.files import absolute
from pycuda._jit.binary.image import MAX_SIZE, UTF16_BOMS, Code, identify


MAX_COUNT = 10_000  # of inputs, of name expressions and of headers
MAX_TEXT = 256 << 20

_COMPILED_SUFFIXES = (".ptx", ".cubin", ".fatbin", ".o", ".obj", ".a", ".lib", ".ltoir", ".bc")
_FILE_NAME = re.compile(
    r"(?!/[/*])[^\n;{}#]{1,4096}\.(cuh?|[ch](pp|c|xx)?|ptx|cubin|fatbin|o|obj|a|lib|ltoir)",
    re.IGNORECASE)
_PTX_START = r"(?:\s|//[^\n]*\n)*\.version\s+\d"


class Input(NamedTuple):
    """One of *text*, *path* and *data*, with the *label* that messages call it by.

    A source file also has its *data*, as of the call, and that is what is compiled.
    """

    label: str
    text: str | None = None
    path: str | None = None
    data: bytes | None = None

    @property
    def is_source(self) -> bool:
        if self.path is not None:
            return not self.path.lower().endswith(_COMPILED_SUFFIXES)
        return self.text is not None

    def content(self) -> bytes:
        """Return the bytes of a file, or of compiled code."""
        if self.path is None or self.data is not None:
            return self.data or b""
        with open(self.path, "rb") as file:
            return file.read()

    def source_text(self) -> str:
        if self.text is not None:
            return self.text
        return self.content().decode("utf-8-sig", "surrogateescape")

    def read(self) -> Code:
        return identify(self.content(), self.label)


def as_tuple(values: Any, what: str) -> tuple[Any, ...]:
    """Return an argument that may be None, one value or several. *what* is its name in errors."""
    if values is None or (isinstance(values, tuple) and not values):
        return ()
    if isinstance(values, str | int | os.PathLike):
        return (values,)
    found = tuple(itertools.islice(values, MAX_COUNT + 1))
    if len(found) > MAX_COUNT:
        raise InputError(f"there are more {what} than the limit of {MAX_COUNT}.")
    return found


def is_several(source: object) -> bool:
    """Whether *source* is a list, a tuple or an iterator, and not a single input."""
    if isinstance(source, list | tuple):
        return True
    # An object with a text of its own is a code generator's, even if it can be iterated.
    has_text = type(source).__str__ is not object.__str__
    return hasattr(source, "__next__") and not has_text and not isinstance(source, io.IOBase)


def read_inputs(source: Any) -> tuple[Input, ...]:
    """Check the *source* argument of a call."""
    sources = as_tuple(source, "inputs") if is_several(source) else (source,)
    if not sources:
        raise InputError("the list of sources is empty.")
    inputs = tuple(_input(each, f"input {number}") for number, each in enumerate(sources, 1))
    if len(inputs) == 1 and inputs[0].text is not None:
        return (inputs[0]._replace(label="kernel.cu"),)
    return inputs


def _input(source: Any, label: str) -> Input:
    if not isinstance(source, str):
        if isinstance(source, os.PathLike):
            return from_path(os.fsdecode(source))
        if isinstance(source, bytes | bytearray | memoryview):
            return Input(label, data=bytes(source))
        is_standard = type(source).__module__ in ("builtins", "collections", "numpy")
        if is_standard or is_several(source) or isinstance(source, io.IOBase):
            raise TypeError(f"{label} is {type(source).__name__}, and must be str, Path or bytes. "
                            "Several inputs go in one list.")

    text = _checked_text(str(source), label)  # code generators pass their own objects
    if len(text) < 4200 and _FILE_NAME.fullmatch(text.strip()):
        raise InputError(f"{text!r} looks like a file's name, but a str is source text. "
                         f"Pass pathlib.Path({text.strip()!r}) to use the file.")
    if ".version" in text and re.match(_PTX_START, text):
        raise InputError(f"{label} is PTX, but a str is CUDA C++. Pass PTX as bytes: ptx.encode().")
    return Input(label, text=text)


def from_path(name: str) -> Input:
    """Check the file *name*, which starts at the working directory."""
    found = Input(name, path=absolute(name))
    size = os.stat(name).st_size
    if not os.path.isfile(name):
        raise InputError(f"{name} is not a regular file.")
    limit = MAX_TEXT if found.is_source else MAX_SIZE
    if size > limit:
        raise InputError(f"{name} is larger than the limit of {limit >> 20} MiB.")
    if not found.is_source:
        return found
    data = found.content()
    if data.startswith(UTF16_BOMS) or b"\0" in data[:2]:
        raise InputError(f"{found.path} is saved as UTF-16, or is not text. Save it as UTF-8.")
    return found._replace(data=data)


def _checked_text(text: str, label: str) -> str:
    if len(text) > MAX_TEXT:
        raise InputError(f"{label} is larger than the limit of {MAX_TEXT >> 20} MiB.")
    return text.removeprefix("\ufeff")


def read_headers(headers: Mapping[str, str] | None) -> tuple[tuple[str, str], ...]:
    """Check the *headers* argument of a call, and return its names and texts."""
    if headers is None:
        return ()
    if not isinstance(headers, Mapping) or not all(
            isinstance(part, str) for item in headers.items() for part in item):
        raise TypeError("headers must map names to text, as in {'config.h': '#define N 4'}")
    for name in as_tuple(headers, "headers"):
        parts = name.split("/")
        is_below_a_header = any("/".join(parts[:end]) in headers for end in range(1, len(parts)))
        if {"", ".", ".."} & set(parts) or re.search(r'[\\:"\0\n]', name) or is_below_a_header:
            raise InputError(f"{name!r} cannot name a header in memory. Use a relative path "
                             "without '..', such as 'util/config.h'.")
    return tuple(sorted((name, _checked_text(text, name)) for name, text in headers.items()))
