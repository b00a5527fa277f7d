"""Finds out which variables an instance on demand has to share with its module, and if it can.

The instance is in an image of its own, with a copy of every variable. As that is loaded, the ones
that it uses are bound to the module's. The result says which those are, in its ``facts``:

``"shared by NAME"``
    The fields of each :class:`Use`, with spaces between them.
``"NAME"``
    What the instance has in common with the module, in words. Without the former entry, it is
    refused for this. Bundles of earlier releases have only this entry, and those read only this.
"""
from __future__ import annotations

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from pycuda._errors import CompileError
from pycuda._jit.base import forks
from pycuda._jit.binary import fatbin, symbols, variables
from pycuda._jit.binary.image import Code, identify
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.compile_step import probe_job
from pycuda._jit.build.context import BuildContext
from pycuda._jit.build.image import BUILT_BY, run_plan
from pycuda._jit.build.inputs import Input
from pycuda._jit.build.naming import compile_sources
from pycuda._jit.cache import keys
from pycuda._jit.compilers.interface import Job
from pycuda._jit.cxx import demangle
from pycuda._jit.cxx.catalog import is_users


if TYPE_CHECKING:  # which is slow to import
    from pycuda._jit.binary.references import Entity, Reach, References


_UNIT_IN_SYMBOL = re.compile(r"_INTERNAL_|_GLOBAL__N")
_NUMBERED = re.compile(r"\$\d+$")
_COMPILERS_TABLES = (b"_ZTV", b"__const")  # of virtual functions, and of a local array's values
_NEEDS_GLOBAL_MEMORY = "needs global memory"
_AS_GLOBAL = ("pycuda-no-constant.h", "#undef __constant__\n#define __constant__ __device__\n")


class Use(NamedTuple):
    """Identifies a variable in every image of a module."""

    unit: str  # that it is static in
    #: Several units may have a static variable of one name. A linker keeps those in their order.
    position: int
    namesakes: int  # how many there are, with this one
    name: str  # from stable_name, or the symbol that a compiled input gave it

    def can_be_found_in(self, *images: dict[str, list[str]]) -> bool:
        """Whether each of the *images*, as its symbols by name, has all namesakes or none."""
        is_stable = self.unit.startswith("compiled") or not _UNIT_IN_SYMBOL.search(self.name)
        return is_stable and all(
            len(image.get(self.name, ())) in (0, self.namesakes) for image in images)


def uses(built: Artifact, name: str) -> list[Use]:
    """Return the variables that *name* shares, which include itself if it is one."""
    fields = (text.split(" ", 3) for text in built.facts.get(f"shared by {name}", []))
    return [Use(unit, int(position), int(count), own) for unit, position, count, own in fields]


def obstacles(built: Artifact, name: str) -> list[str]:
    """Return what *name* would have to share with the module, and cannot."""
    return [] if uses(built, name) else built.facts.get(name, [])


def stable_name(symbol: str) -> str:
    """Return a name for a variable that, unlike a static symbol, is the same in each compile."""
    symbol = _NUMBERED.sub("", demangle.without_unit(symbol))  # as LTO renames namesakes
    if not _UNIT_IN_SYMBOL.search(symbol):
        return symbol
    # Only a number at the end tells apart two variables of one name in one function.
    return demangle.readable(symbol) + "".join(re.findall(r"_+\d+_?$", symbol))


def variables_of(artifact: Artifact) -> list[str]:
    return [entry.symbol for entry in artifact.names or [] if entry.kind == "variable"]


def build(context: BuildContext, module: Artifact, names: Sequence[str], topic: str) -> Artifact:
    """Build *context*, with the facts about *names*. *topic* tells the module's build."""
    built = run_plan(context)
    if not (_may_share(built) or _may_share(module)):
        return built

    request = context.request
    facts = context.cached(
        keys.key("uses", topic, names, request.headers, variables_of(module),
                 module.facts.get(BUILT_BY)),
        lambda: Artifact(facts=_facts(context, built, module, names),
                         dependencies=built.dependencies)).facts
    # Each image has its own constant memory, so a pointer into that would be one to a copy.
    if _NEEDS_GLOBAL_MEMORY in facts and _AS_GLOBAL not in request.headers:
        flags = (("-include", _AS_GLOBAL[0]), *request.options.flags)
        request = request._replace(headers=(_AS_GLOBAL, *request.headers),
                                   options=request.options._replace(flags=flags))
        with contextlib.suppress(CompileError):
            return build(context._replace(request=request), module, names, topic)
    return built._replace(facts=facts)


def _may_share(artifact: Artifact) -> bool:
    """In code that is compiled as a whole, an address in a table shows only by the table."""
    has_tables = any(name in artifact.image for name in _COMPILERS_TABLES)
    return bool(variables_of(artifact)) or has_tables or _may_have_function_pointers(artifact)


def _may_have_function_pointers(artifact: Artifact) -> bool:
    pieces = symbols.readable_pieces(identify(artifact.image, "the image"), None)
    cubins = [data for kind, data in pieces if kind == "cubin"]
    return not cubins or any(map(variables.may_take_function_addresses, cubins))


def _optimised_ptx(context: BuildContext, given: Input) -> Job:
    """Such PTX shows what refers to what. Unoptimised code takes the address of all it uses."""
    job = probe_job(context, "ptx", given)
    debug = [("-D", "__CUDACC_DEBUG__")]*job.options.has("-G")
    return job.with_flags(*debug, without=["-G", "-dopt", "-Ofc", "-lineinfo"])


def _identify(graph: References, built: Artifact, sources: int
              ) -> tuple[dict[Entity, Use], list[Use]]:
    """Return the user's variables that the *sources* define, and those of the compiled inputs."""
    names = {each: stable_name(each.symbol) for each in graph.definitions}
    # Variables named function$1 hold the initial values of temporaries.
    own = {each: name for each, name in names.items() if each.is_variable
           and is_users(each.symbol, "variable") and not _NUMBERED.search(each.symbol)}
    units = defaultdict(list)
    for each in sorted(own, key=lambda each: each.unit is None):  # static ones come first
        units[own[each]].append(each.unit)
    in_sources = set(names.values())
    others = Counter(_NUMBERED.sub("", symbol) for symbol in variables_of(built)
                     if stable_name(symbol) not in in_sources)
    # Without separate compilation, a variable is static in one compile and weak in the next.
    return ({each: Use(str(each.unit if sources > 1 else 0), units[name].index(each.unit),
                       len(units[name]), name)
             for each, name in own.items()},
            [Use(f"compiled{position}", position, count, name)
             for name, count in others.items() for position in range(count)])


def _facts(context: BuildContext, built: Artifact, module: Artifact, names: Sequence[str]
           ) -> dict[str, list[str]]:
    request, units = context.request, compile_sources(context, partial(_optimised_ptx, context))
    with forks.postponed:
        from pycuda._jit.binary.references import References

    graph = References([unit.image for unit in units])
    own, others = _identify(graph, built, len(units))
    compiled = [given.read() for given in [*request.inputs, *context.libraries]
                if not given.is_source]

    facts: dict[str, list[str]] = {}
    leaves_the_sources = False
    for name in names:
        root = {each for index, unit in enumerate(units)
                for each in graph.named([unit.symbols.get(name, "").encode()], index)}
        reach = graph.reach(root)
        foreign = graph.undefined(reach) if compiled else []
        calls_out = any(not each.is_variable for each in foreign)
        if calls_out:  # into code that may call back
            reach = graph.reach(root | graph.exported_functions())
        leaves_the_sources |= bool(foreign)

        refused = [] if root else ["variables"]
        if reach.has_function_pointers or (
                calls_out and any(map(_may_have_function_pointers, [built, module]))):
            refused = ["function pointers or virtual functions"]
        elif pointed_to := _constants_pointed_to(reach, compiled if calls_out else [], built):
            refused = [f"__constant__ {each}, whose address it may take" for each in pointed_to]
            facts[_NEEDS_GLOBAL_MEMORY] = []

        refused += [each.symbol for each in reach.entities if _is_misnamed(each, graph)]
        shared = [own[each] for each in sorted(reach.entities, key=str) if each in own]
        if foreign or built.image.startswith(fatbin.MAGIC):  # code that the PTX does not show
            shared = list(dict.fromkeys([*shared, *own.values(), *others]))
        refused = refused or _named_differently(shared, built, module)
        facts[name] = refused or sorted({demangle.readable(use.name) for use in shared})
        if not refused:
            facts[f"shared by {name}"] = [" ".join(map(str, use)) for use in shared]
    if leaves_the_sources:  # compiled code would go on reading constant memory
        facts.pop(_NEEDS_GLOBAL_MEMORY, None)
    return facts


def _is_misnamed(entity: Entity, graph: References) -> bool:
    """Whether it is a variable that the user named like a function's temporary, as in ``a$1``."""
    owner = _NUMBERED.sub("", entity.symbol)
    return entity.is_variable and owner != entity.symbol and is_users(owner, "variable") and all(
        each.is_variable for each in graph.definitions if each.symbol == owner)


def _named_differently(shared: list[Use], built: Artifact, module: Artifact) -> list[str]:
    """A pickle or a bundle may be from the other compiler, whose ``int64_t`` is another type."""
    if built.facts[BUILT_BY] == module.facts.get(BUILT_BY):
        return []
    added = {use.name for use in shared} - set(map(stable_name, variables_of(module)))
    return [f"{name}, which its compiler may name differently"
            for name in sorted(map(demangle.readable, added)) if re.search(r"\blong\b", name)]


def _constants_pointed_to(reach: Reach, called: list[Code], built: Artifact) -> list[str]:
    """Return the constants whose address may be taken in *reach*, or in the *called* inputs."""
    found = [each.symbol for each in reach.entities
             if each.kind == b"const" and reach.has_constant_pointers]
    for code in called:
        table = symbols.read(code)
        found += [symbol for symbol in variables.constants(built.image)
                  if table is None or any(each.name == symbol for each in table)]
    return sorted({demangle.readable(symbol) for symbol in found if is_users(symbol, "variable")})
