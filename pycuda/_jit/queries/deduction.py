"""Asks the compiler which instance or overload a call selects."""
from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from pycuda._errors import CompileError
from pycuda._jit.base.log import source_errors
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.cxx import demangle, names, probes
from pycuda._jit.cxx.builtin_types import from_name
from pycuda._jit.cxx.types import Pointer
from pycuda._jit.queries import probing
from pycuda._jit.queries.kinds import Choice


if TYPE_CHECKING:
    from collections.abc import Sequence

    from pycuda._jit.build.context import BuildContext
    from pycuda._jit.queries.kinds import Deduction


class CallSite(NamedTuple):
    """A call of *name* to put to the compiler, with the options of :func:`probes.deduction`."""

    context: BuildContext
    module: Artifact
    name: str
    arguments: Sequence[probes.Argument]
    scalars_first: bool
    last_types_first: bool = False

    def parameters(self, kernel: str, kind: str) -> dict[int, str]:
        """Return by position the types that *kernel* has for the arguments of one *kind*."""
        pairs = zip(self.arguments, names.parameter_types(kernel) or (), strict=False)
        return {at: text for at, (argument, text) in enumerate(pairs) if argument.kind == kind}

    def pointees(self, kernel: str) -> dict[int, str]:
        return {at: pointer.pointee.name for at, text in self.parameters(kernel, "array").items()
                if isinstance(pointer := from_name(text), Pointer)}


def deduced_arguments(name: str, kernel: str) -> tuple[str, ...]:
    """Return the template arguments of the demangled *kernel* that *name* does not give."""
    return names.template_arguments(kernel)[len(names.template_arguments(name)):]


def deduce(context: BuildContext, module: Artifact, query: Deduction) -> Artifact:
    """Return the fields of a :class:`Choice`, as the ``facts`` of the query's name."""
    call = CallSite(context, module, query.name, query.arguments, query.scalars_first)
    return Artifact(facts={query.name: list(_choice(call))})


def _choice(call: CallSite) -> Choice:
    """Return the choice of C++, unless two arrays disagree on a template argument.

    An array of floats fits a ``float2 *``, but must not pass for complex in ``k(T *, T *)``.
    """
    found = _best_match(call)
    pointees = call.pointees(found.kernel)
    for at, pointee in pointees.items():
        argument = call.arguments[at]
        if (pointee not in deduced_arguments(call.name, found.kernel) or argument.is_of(pointee)
                or argument.dtype == "u1" or not argument.types):
            continue
        alone = [probes.Argument("address") if other != at and pointees.get(other) == pointee
                 else each for other, each in enumerate(call.arguments)]
        rival = _best_match(call._replace(arguments=alone))
        if not rival.reason and call.pointees(rival.kernel).get(at) != pointee:
            return Choice("", f"C++ would choose {found.kernel}, in which {pointee} does not "
                             f"match the dtype of argument {at + 1}. Pass arguments of matching "
                             "types, or give get_kernel the template's arguments.")
    return found


def _best_match(call: CallSite) -> Choice:
    """Return the first match. Unless the module has that, ask again where a better may exist."""
    held = {entry.readable for entry in call.module.names or []
            if names.identifier(entry.readable) == names.identifier(call.name)}
    found = _first_match(call)
    if found.kernel in held:
        return found

    if not call.scalars_first and _may_use_a_default(call, found.kernel):
        typed = call._replace(scalars_first=True)
        if not (other := _first_match(typed)).reason:
            call, found = typed, other

    # A dtype may stand for several types, and a specialisation, atomicAdd or * may need any.
    has_choice = any(each.kind in ("array", "view") and len(each.types) > 1
                     for each in call.arguments)
    if has_choice and (found.reason or any("long long" in kernel for kernel in held)):
        other = _first_match(call._replace(last_types_first=True))
        if other.kernel in held or (found.reason and not other.reason):
            return other
    return found


def _may_use_a_default(call: CallSite, kernel: str) -> bool:
    """Whether a scalar may have got its type from a default template argument of *kernel*.

    That takes an argument of this type which neither the name gives nor an array accounts for.
    """
    deduced, pointees = deduced_arguments(call.name, kernel), call.pointees(kernel).values()
    return any(deduced.count(text) > (1 if text in pointees else 0)
               and not call.arguments[at].is_of(text)
               for at, text in call.parameters(kernel, "scalar").items())


def _first_match(call: CallSite) -> Choice:
    """Return the choice of the first source that has a match."""
    context, module, name, arguments, scalars_first, last_types_first = call
    reasons = []
    for given, _ in probing.sources_for(context, name):
        for launches in (True, False):
            probe = probes.deduction(name, arguments, scalars_first, launches, last_types_first)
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
                chosen = probing.referred_to(ptx) if launches else _new_instances(ptx, name, module)
                return Choice(demangle.readable(chosen[0]) if len(chosen) == 1 else "")
    return Choice("", reasons[1])  # the first may be only about the launch


def _new_instances(ptx: str, name: str, module: Artifact) -> list[str]:
    """Return the symbols of the kernels called *name* that the *module* lacks."""
    known = {entry.readable for entry in module.names or []}
    return [symbol for symbol in probing.kernels_in(ptx)
            if (readable := demangle.readable(symbol)) not in known
            and names.identifier(readable) == names.identifier(name)]


def _without_probe(log: str) -> str:
    """Drop the lines that quote the probe or trace its own templates."""
    lines = [re.sub(rf"^{probes.FILE}\(\d+\): ", "", line) for line in log.splitlines()]
    noise = (rf"^[ ^]*$|<<<1, 1>>>|{names.PROBE_PREFIX}(call|ask)|detected during:"
             r"|errors? detected in|instantiation contexts")
    return "\n".join(line for line in lines if not re.search(noise, line))
