"""Compiles a module's sources with a probe after them, and reads the answer from the PTX."""
from __future__ import annotations

import re

from pycuda._errors import CompileError
from pycuda._jit.base.log import source_errors
from pycuda._jit.binary.image import ptx_statements
from pycuda._jit.build.compile_step import compile_unit, probe_job
from pycuda._jit.build.context import BuildContext
from pycuda._jit.build.inputs import Input
from pycuda._jit.cxx import lexer, names, probes


def sources_for(context: BuildContext, name: str) -> list[tuple[Input, list[str]]]:
    """Return each source with the namespaces that mention *name*, those with a mention first."""
    identifier, headers = names.identifier(name), dict(context.request.headers).values()
    found = [(given, [each for text in [given.source_text(), *headers]
                      for each in lexer.namespaces_around(identifier, text)])
             for given in context.request.sources]
    return sorted(found, key=lambda pair: not pair[1])


def ptx_with(context: BuildContext, given: Input, probe: str) -> str:
    job = probe_job(context, "ptx", given)._replace(epilogue=probe)
    # Only relocatable code can refer to a kernel. A launch needs its macro, which may change types.
    hidden = (("-U", "__CUDACC_RDC__"),)*(not job.options.relocatable and "<<<" not in probe)
    job = job.with_options(relocatable=True, flags=(*hidden, *job.options.flags))
    return ptx_statements(compile_unit(context, job, given.label).image).decode(errors="replace")


def kernels_in(ptx: str) -> set[str]:
    return set(re.findall(r"\.entry\s+([\w$]+)", ptx))


def referred_to(ptx: str) -> list[str]:
    """Return the symbols of the kernels that the functions of a probe refer to."""
    found = set()
    for function in re.split(r"\.(?:entry|func)\b", ptx):
        head, _, body = function.partition("{")
        if names.PROBE_PREFIX in head and ";" not in head:
            found.update(re.findall(r"\bmov\.\w+\s+%\w+,\s*([\w$]+)", body))
    return sorted(found & kernels_in(ptx))


def blames_probe(error: CompileError) -> bool:
    return any(file == probes.FILE for file, _, _ in source_errors(error.stdout + error.stderr))
