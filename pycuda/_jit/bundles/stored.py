"""Turns a result into the JSON of a record, and back. The names used here are stored data."""
from __future__ import annotations

import re

from pycuda._errors import CompileError, InputError, LinkError
from pycuda._jit.base import log
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.compile_step import UnknownNameError
from pycuda._jit.build.request import Request
from pycuda._jit.bundles import keys
from pycuda._jit.bundles.archive import Facts, Record
from pycuda._jit.cache.dependencies import Dependencies
from pycuda._jit.queries.kinds import Result


_ERRORS = {"name": UnknownNameError, "link": LinkError, "compile": CompileError}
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
    return result.to_json()


def from_record(record: Record, dependencies: Dependencies | None) -> Result:
    result = record.facts["answer"]
    if "error" in result:
        return _ERRORS[result["error"]](result["message"], None, result["stdout"], result["stderr"])
    return Artifact.from_json(result, record.data, dependencies)


def circumstances(request: Request) -> Facts:
    """Return the choice of compiler and the flags in the environment.

    These are not in the key, because the machine that runs the program usually has neither.
    """
    return {"backend": request.backend,
            "nvcc_flags": keys.portable_flags(request.settings.nvcc_options())}
