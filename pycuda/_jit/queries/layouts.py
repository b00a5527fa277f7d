"""Asks the compiler for the layout of types, which it gives as debug information.

The ``facts`` of a result have two texts under the query's name: the type as a demangler spells it,
and as JSON the layout of its core, which is what is left without pointers and arrays. Bundles store
them. If no source can name the type, there are no facts, and the log says why.
"""
from __future__ import annotations

import contextlib
import dataclasses
import itertools
import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from pycuda._errors import CompileError, InputError
from pycuda._jit.base import forks
from pycuda._jit.base.log import source_errors
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.compile_step import compile_unit, in_halves, probe_job
from pycuda._jit.build.context import BuildContext
from pycuda._jit.build.inputs import Input
from pycuda._jit.cxx import builtin_types, names, probes, types
from pycuda._jit.cxx.types import Type
from pycuda._jit.queries import probing
from pycuda._jit.queries.kinds import Query, TypeLayout


_CLASSES: dict[str, type[Type]] = {
    "scalar": types.Scalar, "pointer": types.Pointer, "array": types.Array, "struct": types.Struct,
    "complex": types.Complex, "span": types.Span, "opaque": types.Opaque}
#: These have no say in a layout, and may fail with -G.
_CODE_OPTIONS = ("-lineinfo", "-Xptxas", "-Werror", "-e", "-Ofc", "-dopt", "-maxrregcount")


def type_of(result: Artifact) -> Type | None:
    """Return the type that the result of a query describes."""
    for name, layout in result.facts.values():
        core = json.loads(layout, object_hook=_from_json)
        return builtin_types.from_name(name, known={core.name: core})
    return None


def _to_json(value: Any) -> Any:
    if isinstance(value, types.Type):
        return {"class": type(value).__name__.lower(),
                **{name: _to_json(each) for name, each in vars(value).items()}}
    if isinstance(value, types.Field):
        return {"name": value.name, "offset": value.offset, "type": _to_json(value.type)}
    return list(map(_to_json, value)) if isinstance(value, tuple) else value


def _from_json(members: dict[str, Any]) -> Any:
    kind: Any = _CLASSES[members.pop("class")] if "class" in members else types.Field
    return kind(**{name: tuple(each) if isinstance(each, list) else each
                   for name, each in members.items()})


def layouts(context: BuildContext, queries: Sequence[TypeLayout]) -> dict[Query, Artifact]:
    """Return the result of each query. Those with the same *near* share their compiles."""
    found: dict[Query, Artifact] = {}
    for near in dict.fromkeys(query.near for query in queries):
        wanted = {query.name: query for query in queries if query.near == near}
        sources = probing.sources_for(context, near)
        for kernel, (given, _) in itertools.product(dict.fromkeys([near, ""]), sources):
            for name, result in _in_source(context, given, kernel, tuple(wanted)).items():
                if result.facts or wanted[name] not in found:
                    found[wanted[name]] = result
                if (whole := type_of(result)) and not _is_declared(whole):
                    del wanted[name]
    return found


def _in_source(context: BuildContext, given: Input, kernel: str, batch: tuple[str, ...]
               ) -> dict[str, Artifact]:
    found = {}
    for name, result in in_halves(partial(_describe, context, given, kernel), batch).items():
        if not isinstance(result, CompileError):
            found[name] = Artifact(facts={name: result.facts[name]})
        elif errors := source_errors(result.stdout + result.stderr):
            found[name] = Artifact(log=errors[0][2])
        else:
            raise result
    return found


def _describe(context: BuildContext, given: Input, kernel: str, batch: Sequence[str]) -> Artifact:
    cores = _cores(context, given, kernel, batch)
    # A pointer in a struct does not instantiate its pointee, but asking for its size does.
    # Asking for an mdspan gives its name without typedefs.
    fields = [f"decltype(((const {names.nameable(core.name)} *) 0)[0]{path})"
              for _, core in cores for path in _unresolved(core)]
    if fields:
        with contextlib.suppress(CompileError):  # one may have no name in C++
            cores = _cores(context, given, kernel, [*batch, *fields])
    return Artifact(facts={name: [whole, json.dumps(_to_json(core))]
                           for name, (whole, core) in zip(batch, cores, strict=False)})


def _cores(context: BuildContext, given: Input, kernel: str, batch: Sequence[str]
           ) -> list[tuple[str, Type]]:
    """Return the demangled name and the core of each type."""
    with forks.postponed:
        from pycuda._jit.cxx import dwarf  # pyelftools takes 40 ms to import

    # The source has to see the macros that it saw for the module. Only the probe gets assembled.
    job, request = probe_job(context, "cubin", given), context.request
    flags = (*[("-U", "__CUDACC_DEBUG__")]*(not request.options.has("-G")),
             *job.options.without("-G", "-w", *_CODE_OPTIONS).flags,
             ("-Xcudafe", "--no_remove_unneeded_entities"),  # or unused structs have no members
             ("-G", None), ("-w", None), ("-e", probes.LAYOUTS_KERNEL))
    job = job.with_options(flags=flags, relocatable=request.relocatable)
    unit = compile_unit(context, job._replace(epilogue=probes.layouts(batch, kernel)), given.label)

    found = {}
    for instance, core in dwarf.pointees(unit.image, probes.LAYOUT):
        index, whole, _, alignment, stored = names.template_arguments(instance)
        named = types.core_of(builtin_types.from_name(whole))
        if builtin_types.unknown_part(named) and not named.name.endswith("]"):
            if isinstance(core, types.Scalar) and stored in builtin_types.SCALARS:
                core = dataclasses.replace(builtin_types.SCALARS[stored], kind="enum")
            named = dataclasses.replace(core, name=named.name, alignment=int(alignment))
        found[int(index)] = whole, named
    if len(found) != len(batch):
        raise InputError(f"the compiler's debug information lacks one of {', '.join(batch)}.")
    return [found[index] for index in range(len(batch))]


def _is_declared(whole: Type) -> bool:
    core = types.core_of(whole)
    return isinstance(core, types.Opaque) and core.kind == "declared"


def _unresolved(whole: Type, path: str = "") -> Iterator[str]:
    """Yield the path, such as ``.a[0].b``, of each field that has to be asked about by itself.

    That is a pointer to an incomplete template instance, or an mdspan that was not recognised.
    """
    if path and isinstance(whole, types.Struct) and whole.name.startswith("mdspan<"):
        yield path
    elif isinstance(whole, types.Struct):
        for field in whole.fields:
            yield from _unresolved(field.type, f"{path}.{field.name}")
    elif isinstance(whole, types.Array):
        yield from _unresolved(whole.element, f"{path}[0]")
    elif isinstance(whole, types.Span):
        getter = "data" if names.identifier(whole.name) == "span" else "data_handle"
        yield from _unresolved(whole.pointer.type, f"{path}.{getter}()")
    elif isinstance(whole, types.Pointer) and _is_declared(whole) and "<" in whole.name:
        yield path
