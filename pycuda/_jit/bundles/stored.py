"""Turns a result into the JSON of a record, and back. The names used here are stored data."""
from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pycuda._errors import CompileError, InputError, LinkError
from pycuda._jit.base import log
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.compile_step import UnknownNameError
from pycuda._jit.bundles import headers, keys
from pycuda._jit.cxx.catalog import Named, search_key


if TYPE_CHECKING:
    from pycuda._jit.build.request import Request
    from pycuda._jit.bundles.archive import Facts, Record
    from pycuda._jit.cache.dependencies import Dependencies
    from pycuda._jit.queries.kinds import Result

_ERRORS = {"name": UnknownNameError, "link": LinkError, "compile": CompileError}
#: Working out search keys takes as long as the rest of a hit, so records hold them. Raise this when
#: :func:`search_key` changes, so that those of older records are worked out again.
_SEARCH_KEY_VERSION = 1
_BLAMES_CODE = r"(?im)^(ptxas .*|nvlink )?(error|fatal) *:"
_BLAMES_MACHINE = r"(?i)\bkilled\b|due to signal|out of memory|allocation failure|no space left"


def can_store(error: CompileError) -> bool:
    """Whether *error* is a compiler's judgement of the code, and not a fault of the machine."""
    if isinstance(error, InputError | OSError):
        return False
    # A compiler that was killed, or that ran out of memory or disk space, blames no code.
    output = error.stdout + error.stderr
    blames_code = log.source_errors(output) or re.search(_BLAMES_CODE, output)
    return not error.command_line or bool(blames_code and not re.search(_BLAMES_MACHINE, output))


def to_json(result: Result) -> Facts:
    if isinstance(result, CompileError):
        kind = next(name for name, kind in _ERRORS.items() if isinstance(result, kind))
        return {"error": kind, "message": result.msg, "stdout": result.stdout,
                "stderr": result.stderr}
    names = None
    if result.names is not None:
        names = [[entry.symbol, entry.readable, entry.kind, entry.key] for entry in result.names]
    return {"log": result.log, "symbols": dict(result.symbols), "names": names,
            "search_keys": _SEARCH_KEY_VERSION, "extern_c": result.wrapped,
            "values": dict(result.facts), "types": True}


def from_record(record: Record, dependencies: Dependencies | None) -> Result:
    result = record.facts["answer"]
    if "error" in result:
        return _ERRORS[result["error"]](result["message"], None, result["stdout"], result["stderr"])
    names = None
    if result["names"] is not None:
        is_current = result["search_keys"] == _SEARCH_KEY_VERSION
        names = [Named(symbol, readable, kind, key if is_current else search_key(readable))
                 for symbol, readable, kind, key in result["names"]]
    return Artifact(image=record.data, log=result["log"], symbols=result["symbols"], names=names,
                    dependencies=dependencies, wrapped=result["extern_c"], facts=result["values"],
                    untyped="types" not in result)


def circumstances(request: Request) -> Facts:
    """Return the choice of compiler and the flags in the environment.

    These are not in the key, because the machine that runs the program usually has neither.
    """
    return {"backend": request.backend,
            "nvcc_flags": keys.portable_flags(headers.ambient_options(request.settings))}
