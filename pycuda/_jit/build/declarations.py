"""Asks the compiler which name expressions one source declares, and which it defines."""
from __future__ import annotations

import enum
from typing import TYPE_CHECKING

from pycuda._errors import CompileError
from pycuda._jit.base.log import source_errors
from pycuda._jit.binary import symbols
from pycuda._jit.binary.image import identify
from pycuda._jit.build.compile_step import (
    UnknownNameError,
    compile_unit,
    in_halves,
    query_job,
    unlinked_cubin_for,
)
from pycuda._jit.cache import keys
from pycuda._jit.cxx import names


if TYPE_CHECKING:
    from collections.abc import Mapping

    from pycuda._jit.build.artifact import Artifact
    from pycuda._jit.build.context import BuildContext
    from pycuda._jit.build.inputs import Input

_FILE = "pycuda_names"


class Has(enum.IntEnum):
    """What a source has for a name, from the least to the most."""

    NOTHING = 0
    DECLARATION = 1
    DEVICE_FUNCTION = 2
    DEFINITION = 3  # of a kernel or a variable, even one that does not compile


def refusals(context: BuildContext, given: Input, expressions: list[str]
             ) -> Mapping[str, list[str]]:
    """Return the *expressions* that the source cannot name, with the compiler's messages."""
    if not expressions:
        return {}
    assert context.compiler
    key = keys.key("naming", query_job(context, given), expressions, context.compiler.key())
    # Errors are expected here, and after each, a compile with shortcuts would be repeated.
    request = context.request._replace(settings=context.request.settings.without_shortcuts())
    plain = context._replace(request=request)
    return context.cached(key, lambda: _drop_until_it_compiles(plain, given, expressions)).facts


def _drop_until_it_compiles(context: BuildContext, given: Input, expressions: list[str]
                            ) -> Artifact:
    """Put each expression on a line, and drop those whose line has an error."""
    refused: dict[str, list[str]] = {}
    while True:
        left = [name for name in expressions if name not in refused]
        lines = [f"typedef decltype({names.address_of(name)}) {names.PROBE_PREFIX}{index};\n"
                 for index, name in enumerate(left)]
        job = query_job(context, given, epilogue=f'#line 1 "{_FILE}"\n{"".join(lines)}')
        try:
            return compile_unit(context, job, given.label)._replace(facts=refused)
        except CompileError as error:
            errors = source_errors(error.stdout + error.stderr)
            if not errors or any(file != _FILE or line > len(left) for file, line, _ in errors):
                raise  # the source itself is at fault
            for _, line, message in errors:
                refused.setdefault(left[line - 1], []).append(message)


def definitions(context: BuildContext, given: Input, expressions: list[str]) -> dict[str, Has]:
    """Compile the *expressions*, all of which the source can name, to see what it has for each."""
    if not expressions:
        return {}
    units = in_halves(
        lambda batch: compile_unit(context, unlinked_cubin_for(context, given, batch), given.label),
        tuple(expressions))
    return {name: _has(name, unit) for name, unit in units.items()}


def _has(name: str, unit: Artifact | CompileError) -> Has:
    if isinstance(unit, CompileError):
        return Has.NOTHING if isinstance(unit, UnknownNameError) else Has.DEFINITION
    symbol = unit.symbols.get(name)
    if symbol is None:  # a __managed__ variable, whose address the compiler does not give
        return Has.DEFINITION
    if any(entry.symbol == symbol for entry in unit.names or []):
        return Has.DEFINITION
    table = symbols.read(identify(unit.image, "the unit")) or []
    if any(entry.name == symbol and entry.linkage != "undefined" for entry in table):
        return Has.DEVICE_FUNCTION
    return Has.DECLARATION
