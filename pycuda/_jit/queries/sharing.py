"""Finds the module's writable variables that a template instance uses.

An instance that is compiled on demand lives in a second image, with its own copy of every
variable. That is harmless only if it never touches one that can change.
"""
from __future__ import annotations

import itertools
import re
from typing import TYPE_CHECKING

from pycuda._jit.base import workers
from pycuda._jit.binary import symbols
from pycuda._jit.binary.references import References
from pycuda._jit.build import naming
from pycuda._jit.build.compile_step import compile_unit, unlinked_cubin_for
from pycuda._jit.cxx import demangle
from pycuda._jit.cxx.catalog import is_users
from pycuda._jit.queries.constants import constants_among, texts_of


if TYPE_CHECKING:
    from pycuda._jit.binary.references import Reach, Variable
    from pycuda._jit.build.artifact import Artifact
    from pycuda._jit.build.context import BuildContext
    from pycuda._jit.compilers.interface import Job


def writable_variables(context: BuildContext, instances: Artifact) -> dict[str, list[str]]:
    """Return the variables that each name expression can reach. *instances* is its build."""
    request = context.request
    owners = dict(naming.announced_in(instances, len(request.sources)))
    owners = {name: owners.get(name, 0) for name in request.name_expressions}
    # Unlinked, each function has a relocation for everything that it uses.
    jobs = [unlinked_cubin_for(context, given, tuple(name for name in owners if owners[name] == at))
            for at, given in enumerate(request.sources)]
    units = workers.parallel(lambda job: compile_unit(context, job, "the module's source"), jobs)
    foreign = [given.read() for given in [*request.inputs, *context.libraries.found]
               if not given.is_source]
    references = References([unit.image for unit in units]
                            + [code.data for code in foreign if code.kind == "cubin"])

    everything = {entry.readable for entry in instances.names or [] if entry.kind == "variable"}
    if not request.relocatable and _differs_when_relocatable(context, jobs[0], units[0]):
        return {name: sorted(everything) for name in owners}

    kernels = {name: units[owner].symbols.get(name, "") for name, owner in owners.items()}
    reaches = {name: references.reach(kernels[name], owner) for name, owner in owners.items()}
    used = {name: _users_variables(references, reaches[name], kernels[name]) for name in owners}
    constants = _constants({*itertools.chain(*used.values())}, context, jobs, units)

    found = {}
    for name, reach in reaches.items():
        writable = {demangle.readable(variable.symbol) for variable in used[name] - constants}
        # Without separate compilation, an extern declaration is a definition.
        writable |= everything & set(map(demangle.readable, reach.undefined))
        if _leaves_the_cubins(reach) and any(code.kind != "cubin" for code in foreign):
            writable = everything
        found[name] = sorted(writable)
    return found


def _differs_when_relocatable(context: BuildContext, job: Job, unit: Artifact) -> bool:
    """Whether the unlinked code may not show what the real one uses."""
    own, _ = texts_of(context, job, unit)
    return any("__CUDACC_RDC__" in text for text in own)


def _users_variables(references: References, reach: Reach, kernel: str) -> set[Variable]:
    """Return the variables in *reach* that the module has too."""
    own_static = rf"(.* )?{re.escape(demangle.readable(kernel))}::"  # which exists nowhere else
    return {variable for variable in reach.variables
            if is_users(variable.symbol, "variable") and not references.is_temporary(variable)
            and not re.match(own_static, demangle.readable(variable.symbol))}


def _constants(variables: set[Variable], context: BuildContext, jobs: list[Job],
               units: list[Artifact]) -> set[Variable]:
    found = set()
    for index, (job, unit) in enumerate(zip(jobs, units, strict=True)):
        names = {variable: demangle.readable(variable.symbol) for variable in variables
                 if variable.unit == index and not _is_second_of_its_name(variable.symbol)}
        constant = constants_among(sorted(set(names.values())), context, job, unit)
        found |= {variable for variable, name in names.items() if name in constant}
    return found


def _is_second_of_its_name(symbol: str) -> bool:
    """Whether it is a static variable that its name cannot tell from another in its function."""
    identifier = demangle.readable(symbol).rpartition("::")[2]
    is_local = demangle.without_unit(symbol).startswith("_ZZ")
    return is_local and not symbol.endswith(f"{len(identifier.encode())}{identifier}")


def _leaves_the_cubins(reach: Reach) -> bool:
    """Whether it calls code, other than the device runtime's, that may use any variable."""
    needed = symbols.needed(
        [symbols.Symbol(name, "function", "undefined") for name in reach.undefined])
    return not all(map(symbols.FROM_RUNTIME.match, needed))
