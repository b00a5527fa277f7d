"""Gives each name expression to the first source that can name it.

A source that only declares the name, or has a device function of that name, yields to a later one
that defines the kernel or variable.
"""
from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from pycuda._errors import CompileError
from pycuda._jit.base import workers
from pycuda._jit.base.log import source_errors
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.compile_step import UnknownNameError, compile_unit, in_halves, probe_job
from pycuda._jit.build.context import BuildContext
from pycuda._jit.build.inputs import Input
from pycuda._jit.cache import keys
from pycuda._jit.compilers.interface import Job
from pycuda._jit.cxx import names


_FILE = "pycuda_names"


def compile_sources(context: BuildContext, job_of: Callable[[Input], Job]) -> list[Artifact]:
    """Compile the sources in parallel, each with the name expressions that it has to define."""
    def compile_one(pair: tuple[Input, tuple[str, ...]]) -> Artifact:
        given, expressions = pair
        return compile_unit(context, job_of(given)._replace(expressions=expressions), given.label)

    pairs = list(zip(context.request.sources, _assign(context), strict=True))
    return workers.parallel(compile_one, pairs)


def _assign(context: BuildContext) -> list[tuple[str, ...]]:
    """Return the name expressions of each source."""
    sources, expressions = context.request.sources, context.request.name_expressions
    if len(sources) == 1 or not expressions:
        return [expressions for _ in sources]

    refusals = workers.parallel(lambda given: _refusals(context, given, expressions), sources)
    owners: dict[str, int] = {}
    for index, given in enumerate(sources):
        asked = tuple(name for name in expressions
                      if name not in owners and name not in refusals[index])
        owners |= dict.fromkeys(_defined(context, given, asked), index)
    for name in expressions:
        if name not in owners:
            owners[name] = _first_declaration(context, name, refusals)
    return [tuple(name for name in expressions if owners[name] == index)
            for index in range(len(sources))]


def _refusals(context: BuildContext, given: Input, expressions: Sequence[str]
              ) -> Mapping[str, list[str]]:
    """Return the *expressions* that the source cannot name, with the compiler's messages."""
    def drop_until_it_compiles() -> Artifact:
        """Put each expression on a line, and drop those whose line has an error."""
        refused: dict[str, list[str]] = {}
        while True:
            left = [name for name in expressions if name not in refused]
            lines = [f"typedef decltype({names.address_of(name)}) {names.PROBE_PREFIX}{index};\n"
                     for index, name in enumerate(left)]
            probe = job._replace(epilogue=f'#line 1 "{_FILE}"\n{"".join(lines)}')
            try:
                return compile_unit(plain, probe, given.label)._replace(image=b"", facts=refused)
            except CompileError as error:
                errors = source_errors(error.stdout + error.stderr)
                if not errors or any(file != _FILE or line > len(left) for file, line, _ in errors):
                    raise  # the source itself is at fault
                for _, line, message in errors:
                    refused.setdefault(left[line - 1], []).append(message)

    # Errors are expected here, and after each, a compile with shortcuts would be repeated.
    request = context.request._replace(settings=context.request.settings.without_shortcuts())
    plain, job = context._replace(request=request), probe_job(context, "ptx", given)
    assert context.compiler
    key = keys.key("naming", job, expressions, context.compiler.key())
    return context.cached(key, drop_until_it_compiles).facts


def _defined(context: BuildContext, given: Input, expressions: tuple[str, ...]) -> list[str]:
    """Return the *expressions* that the source defines, even in a way that does not compile."""
    def build(batch: tuple[str, ...]) -> Artifact:
        return compile_unit(context, job._replace(expressions=batch), given.label)

    def defines(unit: Artifact | CompileError, name: str) -> bool:
        if isinstance(unit, CompileError):
            return not isinstance(unit, UnknownNameError)
        # The compiler does not give the symbol of a __managed__ variable.
        return unit.symbols.get(name) in [None, *(entry.symbol for entry in unit.names or [])]

    job = probe_job(context, "cubin", given)
    return [name for name, unit in in_halves(build, expressions).items() if defines(unit, name)]


def _first_declaration(context: BuildContext, name: str, refusals: Sequence[Mapping[str, list[str]]]
                       ) -> int:
    """Return the first source that declares the *name*, if a compiled input may define it."""
    sources = context.request.sources
    index = next((index for index, refused in enumerate(refusals) if name not in refused), None)
    if index is None:
        raise UnknownNameError(
            f"none of the sources can name {name!r}. Check its spelling and its namespace, and "
            "give a template's arguments, as in 'total<256>'.",
            stderr="".join(f"in {given.label}: {refused[name][0]}\n"
                           for given, refused in zip(sources, refusals, strict=True)))
    if len(sources) == len(context.request.inputs) and not context.libraries:
        raise UnknownNameError(f"{name!r} is declared in {sources[index].label}, but none of the "
                               "sources defines it as a kernel or a variable.")
    return index
