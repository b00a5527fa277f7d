"""Works out the results of queries, with the compilers and behind the cache."""
from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from pycuda._errors import CompileError, InputError
from pycuda._jit.base import forks
from pycuda._jit.base.driver import Connection
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.context import BuildContext, prepare
from pycuda._jit.build.fallbacks import with_fallbacks
from pycuda._jit.build.image import run_plan
from pycuda._jit.build.request import Request
from pycuda._jit.cache import keys
from pycuda._jit.queries import instances
from pycuda._jit.queries.kinds import Declarations, Deduction, Instance, Query, Result, TypeLayout


def run(request: Request, queries: Sequence[Query], module: Artifact | None = None,
        connection: Connection | None = None) -> list[Result]:
    """Return the result of each of the *queries*.

    *module* is the image that *request* gave, or None if that image is what is asked for. With a
    *connection*, the driver's linker may serve.
    """
    try:
        if module is None:
            return [with_fallbacks(run_plan, prepare(request, connection))]
        return _about_module(request, queries, module, connection)
    except CompileError as error:
        return [error for _ in queries]


def _about_module(request: Request, queries: Sequence[Query], module: Artifact,
                  connection: Connection | None) -> list[Result]:
    """The sources are compiled again, so refuse unless they are certainly unchanged."""
    files = module.dependencies
    for_names = any(isinstance(query, Instance) for query in queries)
    if files is None or (files.uncacheable and (for_names or not files.only_uses_clock())):
        reason = files.uncacheable if files else "options such as -MD hide the headers that it read"
        raise InputError(f"what the module was built from cannot be tracked, because {reason}. So "
                         "the result might not match it."
                         + " Put the name in name_expressions."*for_names)
    try:
        # The module's own names are compiled again only where another input may need them.
        is_alone = len(request.inputs) == 1 and not (request.libraries or request.options.libraries)
        names = () if is_alone else request.name_expressions
        context = prepare(request._replace(name_expressions=names, wrap=module.wrapped), connection)
        return _results(context, queries, module)
    except FileNotFoundError as error:
        raise InputError(str(error)) from None
    finally:  # checking last also covers an edit while the compiler ran
        if changed := files.changed_path():
            raise InputError(f"{changed} has changed since the module was built, so the result "
                             "would not match it. Build the module again.")


def _results(context: BuildContext, queries: Sequence[Query], module: Artifact) -> list[Result]:
    """Queries for names and for types are compiled in batches, and the others one by one."""
    found: dict[Query, Result] = {}
    if names := [query.name for query in queries if isinstance(query, Instance)]:
        found |= zip(map(Instance, names), instances.for_each(context, module, names), strict=True)

    def compute(query: Query) -> Artifact:
        with forks.postponed:
            from pycuda._jit.queries import deduction, layouts, signatures

        if isinstance(query, Declarations):
            result = signatures.declarations(context, module, query)
        elif isinstance(query, Deduction):
            result = deduction.deduce(context, module, query)
        else:
            if query not in types:  # the first that the cache lacks takes the later ones along
                types.update(layouts.layouts(context, [each for each in queries
                             if isinstance(each, TypeLayout) and each not in found]))
            result = types[query]
        # It holds as long as the module's files do, unless one has changed meanwhile.
        files = module.dependencies
        return result._replace(dependencies=None if not files or files.changed_path() else files)

    types: dict[Query, Artifact] = {}
    topic = context.identity(), sorted(entry.readable for entry in module.names or [])
    for query in queries:
        if query not in found:
            found[query] = context.cached(keys.key(query, topic), partial(compute, query))
    return [found[query] for query in queries]
