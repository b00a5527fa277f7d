"""The key under which a bundle keeps the result of a query.

Keys are stored data: a change to what goes into them makes every existing bundle miss. They hold
what the program asked for, and no path, GPU, compiler or layout of PyCUDA's own classes. The GPU
and the headers on disk are compared afterwards, record by record.
"""
from __future__ import annotations

import hashlib
import json
import os
import re

from pycuda._jit.base.options import Options
from pycuda._jit.build.inputs import Input
from pycuda._jit.build.request import Request
from pycuda._jit.bundles import gpus, headers
from pycuda._jit.queries.kinds import Deduction, Query
from pycuda._jit.toolkit import locate


#: These say where things are on one machine, or whether its host compiler may be used.
_LOCAL_FLAGS = ("-I", "-isystem", "-ccbin", "-allow-unsupported-compiler")


def digest_of_json(value: object) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def words_of(query: Query) -> tuple[str, ...]:
    """Return the *query* as it is stored: its kind, and then its arguments."""
    if isinstance(query, Deduction):
        kind = "deduction with scalars" if query.scalars_first else query.kind
        return kind, query.name, *map(str, query.arguments)
    return query.kind, *query[:-1]


def of_query(request_digest: str, query: Query) -> str:
    return digest_of_json([request_digest, *words_of(query)])


def of_request(request: Request) -> str:
    """Return a digest of the call, which reads the files that it names."""
    return digest_of_json({
        "inputs": [_input(given, request.own_kernel) for given in request.inputs],
        "headers": {name: _portable_text(text) for name, text in request.headers},
        "flags": portable_flags(request.options),
        "archs": gpus.named_archs(request),
        "listed": request.listed,
        "code": request.options.code,
        "loaded": request.load and gpus.is_restricted(request),
        "target": request.target,
        "extern_c": request.wrap,
        "relocatable": request.relocatable,
        "link": request.link,
        "lto": request.lto,
        "libraries": [_library(name, request) for name in request.libraries],
        "-l": [_library(name, request) for name in request.options.libraries],
        "name_expressions": request.name_expressions})


def portable_flags(options: Options) -> list[str]:
    """Return each flag as one word, so that it does not matter whether the parser knew it."""
    words = []
    for name, value in options.flags:
        if name == "-include" and value and os.path.isabs(value):
            value = "/" + os.path.basename(value)
        if name not in _LOCAL_FLAGS:
            words.append(name if value is None else f"{name}={value}")
    return words


def _input(given: Input, own_kernel: bool) -> list[str | None]:
    if not given.is_source:
        return ["code", hashlib.sha256(given.content()).hexdigest()]
    if given.path is not None:
        return ["file", os.path.basename(given.path), headers.digest_of_source(given.content())]
    assert given.text is not None
    if own_kernel:  # which headers it gets is only a matter of speed
        return ["text", re.sub(r"#include <[^>\n]*>", "", given.text)]
    return ["text", _portable_text(given.text)]


def _portable_text(text: str) -> str:
    return headers.without_folders(text.replace("\r\n", "\n"))


def library_path(name: str, request: Request) -> str | None:
    """Return the file of a library if it is the program's, and not the toolkit's."""
    path = locate.first_file(request.options.library_dirs, locate.static_library(name))
    return None if path is None or headers.is_toolkit_library(path) else path


def _library(name: str, request: Request) -> list[str]:
    path = library_path(name, request)
    if path is None:
        return [name]
    with open(path, "rb") as file:
        return [name, hashlib.sha256(file.read()).hexdigest()]
