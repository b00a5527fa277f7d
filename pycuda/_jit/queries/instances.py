"""Compiles template instances that a module lacks, and finds the symbols that names stand for."""
from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from pycuda._jit.build import naming
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.compile_step import compile_unit, query_job
from pycuda._jit.build.fallbacks import with_fallbacks
from pycuda._jit.cache import dependencies, keys
from pycuda._jit.queries import sharing
from pycuda._jit.queries.batches import in_batches
from pycuda._jit.queries.kinds import Instance


if TYPE_CHECKING:
    from collections.abc import Sequence

    from pycuda._jit.build.context import BuildContext
    from pycuda._jit.queries.kinds import Query, Result


def for_each(kind: type[Query], context: BuildContext, module: Artifact, names: Sequence[str]
             ) -> list[Result]:
    """Return the result of an :class:`Instance` or a :class:`MangledName` for each name."""
    topic = keys.key(kind.__name__, _identity(context), module.dependencies)
    run = partial(sharing.build, module=module, topic=topic) if kind is Instance else _symbols
    return in_batches(names, lambda batch: with_fallbacks(run, context.with_names(batch)),
                      context.store, topic)


def _identity(context: BuildContext) -> object:
    """Return what tells the module's build from others, apart from the contents of files."""
    assert context.compiler
    request = context.request
    return (request.inputs, request.options, request.headers, request.wrap, request.lto,
            request.relocatable, context.libraries, context.plan, context.announced,
            context.compiler.key(), request.settings.shortcuts)


def _symbols(context: BuildContext) -> Artifact:
    assigned = naming.assign(context, context.request.name_expressions)
    units = [compile_unit(context, query_job(context, given, names), given.label)
             for given, names in zip(context.request.sources, assigned, strict=True) if names]
    return Artifact(
        symbols={name: symbol for unit in units for name, symbol in unit.symbols.items()},
        dependencies=dependencies.merge(unit.dependencies for unit in units))
