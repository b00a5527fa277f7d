"""Asks the compiler which instance or overload a call selects."""
from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from pycuda._errors import CompileError
from pycuda._jit.base.log import source_errors
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.cxx import demangle, names, parameter_types, probes
from pycuda._jit.cxx.parameter_types import ARITHMETIC
from pycuda._jit.queries import probing


if TYPE_CHECKING:
    from collections.abc import Sequence

    from pycuda._jit.build.context import BuildContext
    from pycuda._jit.queries.kinds import Deduction

_REAL_PARTS = {"c8": "f4", "c16": "f8"}


class Choice(NamedTuple):
    """With neither field, C++ chose one of the image's kernels, and did not show which."""

    kernel: str  # demangled
    reason: str = ""  # the compiler's messages, if it chose none


class CallSite(NamedTuple):
    """A call of *name* to put to the compiler, with the options of :func:`probes.deduction`."""

    context: BuildContext
    module: Artifact
    name: str
    arguments: Sequence[probes.Argument]
    scalars_first: bool
    long_long_first: bool = False

    def deduced(self, kernel: str) -> tuple[str, ...]:
        """Return the template arguments of *kernel* that the name does not give."""
        given = len(parameter_types.template_arguments(self.name))
        return parameter_types.template_arguments(kernel)[given:]

    def parameters(self, kernel: str, kind: str) -> dict[int, str]:
        """Return by position the types that *kernel* has for the arguments of one *kind*."""
        pairs = zip(self.arguments, parameter_types.split(kernel) or (), strict=False)
        return {at: text for at, (argument, text) in enumerate(pairs) if argument.kind == kind}

    def pointees(self, kernel: str) -> dict[int, str]:
        return {at: parameter_types.classify(text).pointee
                for at, text in self.parameters(kernel, "array").items()}

    def with_argument(self, argument: probes.Argument, positions: Sequence[int]) -> CallSite:
        return self._replace(arguments=[argument if at in positions else each
                                        for at, each in enumerate(self.arguments)])


def deduce(context: BuildContext, module: Artifact, query: Deduction) -> Artifact:
    """Return the fields of a :class:`Choice`, as the ``facts`` of the query's name."""
    call = CallSite(context, module, query.name, query.arguments, query.scalars_first)
    return Artifact(facts={query.name: list(_choice(call))})


def _choice(call: CallSite) -> Choice:
    """Return the choice of C++, unless that would misread an array.

    A pointer to a struct takes any array, so other arguments may have decided which struct it is.
    """
    found = _best_match(call)
    for at in call.pointees(found.kernel):
        if _has_other_precision(call, found.kernel, at):
            found = _match_for_array(call, found.kernel, at)
            break

    for at, pointee in call.pointees(found.kernel).items():
        rival = _match_for_array(call, found.kernel, at)
        is_in_image = not (rival.kernel or rival.reason)  # and so another than the one found
        if (is_in_image or call.pointees(rival.kernel).get(at, pointee) != pointee
                or _has_other_precision(call, found.kernel, at)):
            return Choice("", f"C++ would choose {found.kernel}, in which {pointee} does not "
                             f"match the dtype of argument {at + 1}. Pass arguments of matching "
                             "types, or give get_kernel the template's arguments.")
    return found


def _has_other_precision(call: CallSite, kernel: str, at: int) -> bool:
    """Whether the array *at* is complex, and *kernel* has a deduced ``complex<T>`` unlike it."""
    real = _REAL_PARTS.get(call.arguments[at].dtype)
    part = re.fullmatch(r"(?:\w+::)*complex<(.*)>", call.pointees(kernel)[at])
    return bool(real and part and part[1] in call.deduced(kernel)
                and ARITHMETIC.get(part[1]) != real)


def _match_for_array(call: CallSite, kernel: str, at: int) -> Choice:
    """Ask again without the arguments, if any, that may have overruled the array *at*."""
    pointees, deduced, dtype = call.pointees(kernel), call.deduced(kernel), call.arguments[at].dtype
    if pointees[at] in ARITHMETIC or dtype in ("i1", "u1") or dtype[0] not in "iufc":
        return Choice(kernel)  # a call checks the first, and bytes or records may hold anything

    # As in k(T *, T *).
    arrays = [other for other, pointee in pointees.items()
              if pointee == pointees[at] and call.arguments[other].dtype != dtype]
    if arrays and pointees[at] in deduced:
        return _best_match(call.with_argument(probes.Argument("address"), arrays))

    # As in k(Vec<T> *, T), where a Python number makes T a long or a double.
    element = _REAL_PARTS.get(dtype, dtype)
    parts = set(parameter_types.template_arguments(pointees[at])) & set(deduced)
    scalars = [other for other, text in call.parameters(kernel, "scalar").items()
               if text in parts and text not in pointees.values()
               and ARITHMETIC.get(text) != element
               and (dtype in _REAL_PARTS or ARITHMETIC.get(text) in ("i8", "f8"))]
    if scalars:
        return _best_match(call.with_argument(probes.Argument("scalar", element), scalars))
    return Choice(kernel)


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

    # NumPy has one dtype for long and long long, and a specialisation or atomicAdd may need either.
    has_int64 = any(each.kind == "array" and each.dtype in ("i8", "u8") for each in call.arguments)
    if has_int64 and (found.reason or any("long long" in kernel for kernel in held)):
        other = _first_match(call._replace(long_long_first=True))
        if other.kernel in held or (found.reason and not other.reason):
            return other
    return found


def _may_use_a_default(call: CallSite, kernel: str) -> bool:
    """Whether a scalar may have got its type from a default template argument of *kernel*.

    That takes an argument of this type which neither the name gives nor an array accounts for.
    """
    deduced, pointees = call.deduced(kernel), call.pointees(kernel).values()
    return any(deduced.count(text) > (1 if text in pointees else 0)
               and ARITHMETIC.get(text) != call.arguments[at].dtype
               for at, text in call.parameters(kernel, "scalar").items())


def _first_match(call: CallSite) -> Choice:
    """Return the choice of the first source that has a match."""
    context, module, name, arguments, scalars_first, long_long_first = call
    reasons = []
    for given, _ in probing.sources_for(context, name):
        for launches in (True, False):
            probe = probes.deduction(name, arguments, scalars_first, launches, long_long_first)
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
