"""Asks the compiler which instance or overload a call selects."""
from __future__ import annotations

import re

from pycuda._errors import CompileError
from pycuda._jit.base.log import source_errors
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.context import BuildContext
from pycuda._jit.cxx import demangle, names, probes
from pycuda._jit.cxx.builtin_types import from_name
from pycuda._jit.cxx.types import core_of
from pycuda._jit.queries import probing
from pycuda._jit.queries.kinds import Choice, Deduction


def deduce(context: BuildContext, module: Artifact, query: Deduction) -> Artifact:
    """Return the fields of a :class:`Choice`, as the ``facts`` of the query's name.

    That is the first match. Unless the *module* has it, C++ is asked where a better may exist.
    """
    held = {entry.readable for entry in module.names or []
            if names.identifier(entry.readable) == names.identifier(query.name)}
    found = _first_match(context, held, query)
    if found.kernel not in held and _may_use_a_default(query, found.kernel):
        typed = Deduction(query.name, query.arguments, scalars_first=True)
        if not (other := _first_match(context, held, typed)).reason:
            query, found = typed, other

    # A dtype may stand for several types, and a specialisation, atomicAdd or * may need any.
    has_choice = found.kernel not in held and any(
        each.kind in ("array", "view") and len(each.types) > 1 for each in query.arguments)
    if has_choice and (found.reason or any("long long" in kernel for kernel in held)):
        other = _first_match(context, held, query, last_types_first=True)
        if other.kernel in held or (found.reason and not other.reason):
            found = other
    return Artifact(facts={query.name: list(found)})


def deduced_arguments(name: str, kernel: str) -> tuple[str, ...]:
    """Return the template arguments of the demangled *kernel* that *name* does not give."""
    return names.template_arguments(kernel)[len(names.template_arguments(name)):]


def _may_use_a_default(query: Deduction, kernel: str) -> bool:
    """Whether a scalar may have got its type from a default template argument of *kernel*.

    That takes an argument of this type which neither the name gives nor an array accounts for.
    """
    deduced = deduced_arguments(query.name, kernel)
    pairs = list(zip(query.arguments, names.parameter_types(kernel) or (), strict=False))
    elements = [core_of(from_name(text)).name for each, text in pairs if each.kind == "array"]
    return not query.scalars_first and any(
        each.kind == "scalar" and not each.is_of(text) and deduced.count(text) > (text in elements)
        for each, text in pairs)


def _first_match(context: BuildContext, held: set[str], query: Deduction,
                 last_types_first: bool = False) -> Choice:
    """Return the choice of the first source that has a match. The module has the kernels *held*."""
    name, reasons = query.name, []
    for given, _ in probing.sources_for(context, name):
        for launches in (True, False):
            probe = probes.deduction(
                name, query.arguments, query.scalars_first, launches, last_types_first)
            try:
                ptx = probing.ptx_with(context, given, probe)
            except CompileError as error:
                log = error.stdout + error.stderr
                if not source_errors(log):
                    raise
                if not probing.blames_probe(error):  # it chose an instance that does not compile
                    return Choice("", _without_probe(log))
                reasons.append(_without_probe(log))
            else:
                symbols = probing.referred_to(ptx) if launches else probing.kernels_in(ptx)
                chosen = [each for each in map(demangle.readable, symbols) if launches or (
                    each not in held and names.identifier(each) == names.identifier(name))]
                return Choice(chosen[0] if len(chosen) == 1 else "")
    return Choice("", reasons[1])  # the first may be only about the launch


def _without_probe(log: str) -> str:
    """Drop the lines that quote the probe or trace its own templates."""
    lines = [re.sub(rf"^{probes.FILE}\(\d+\): ", "", line) for line in log.splitlines()]
    noise = (rf"^[ ^]*$|<<<1, 1>>>|{names.PROBE_PREFIX}(call|ask)|detected during:"
             r"|errors? detected in|instantiation contexts")
    return "\n".join(line for line in lines if not re.search(noise, line))
