"""Describes arguments for the choice among overloads and instances. It needs no GPU."""
from __future__ import annotations

import numbers
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pycuda._jit.calls import arrays, conversions, fits
from pycuda._jit.calls.arguments import Signature
from pycuda._jit.calls.arrays import Group, Memory
from pycuda._jit.cxx import names
from pycuda._jit.cxx.builtin_types import SCALARS, unknown_part
from pycuda._jit.cxx.probes import Argument
from pycuda._jit.cxx.types import Type


#: The C++ names that are registered for dtypes.
TypeNames = Mapping[Any, str]

_NARROW_FLOATS: dict[str, str] = {
    scalar.kind: name for name, scalar in SCALARS.items() if name.startswith("__nv_")}


class Passed(NamedTuple):
    """All that a choice may depend on, of one argument."""

    argument: Argument  # what C++ is told
    is_python_number: bool = False
    is_allocation: bool = False  # memory with no dtype, or what may be its address
    rank: int = 0
    fields: Hashable = None  # a structured dtype, or what a dict or a tuple holds


def for_deduction(name: str, arguments: Sequence[Any], type_names: TypeNames) -> tuple[Passed, ...]:
    """Describe the inspected *arguments* of the kernel *name*. Refuse what no parameter takes."""
    described = []
    for position, argument in enumerate(arguments):
        if not (passed := _describe(argument, type_names)):
            advice = (argument.fault if isinstance(argument, Memory)
                      else conversions.advice_for_pointer(argument))
            raise TypeError(f"{name}: argument {position + 1} is {arrays.describe(argument)}, "
                            f"which no parameter takes. {advice}")
        described.append(passed)
    return tuple(described)


def _describe(argument: Any, type_names: TypeNames) -> Passed | None:
    if isinstance(argument, Memory) and argument.is_readable:
        if argument.dtype is None:
            return Passed(Argument("address"), is_allocation=argument.source is not None)
        return _of_dtype("array", argument.dtype, type_names)._replace(rank=len(argument.shape))
    if isinstance(argument, Group):
        return Passed(Argument("group"), fields=tuple(
            (key, _describe(part, type_names)) for key, part in argument.parts.items()))
    if isinstance(argument, numbers.Complex) and not isinstance(argument, np.generic):
        dtype = ("b1" if isinstance(argument, bool) else
                 ("i8" if argument < 1 << 63 else "u8") if isinstance(argument, int) else
                 "f8" if isinstance(argument, numbers.Real) else "c16")
        return Passed(Argument("scalar", dtype), is_python_number=True)

    number = conversions.plain_scalar(argument)
    if isinstance(number, np.number | np.bool_) or (
            isinstance(number, np.generic) and fits.narrow_kind(number.dtype) in _NARROW_FLOATS):
        described = _of_dtype("scalar", number.dtype, type_names)
        return described._replace(is_allocation=isinstance(number, np.uintp))
    record = conversions.record_of(argument)
    if record is None:
        return None
    if isinstance(argument, np.void | np.ndarray) and not argument.ndim:
        return _of_dtype("record", argument.dtype, type_names)
    return Passed(Argument("record", f"V{len(record[0])}"), fields=record[1])


def _of_dtype(kind: str, dtype: np.dtype[Any], type_names: TypeNames) -> Passed:
    if dtype.kind != "V" and dtype.isnative and not fits.narrow_kind(dtype):
        return Passed(Argument(kind, f"{dtype.kind}{dtype.itemsize}"))
    name = _NARROW_FLOATS.get(fits.narrow_kind(dtype)) or type_names.get(dtype, "")
    name = name.removeprefix("struct ")
    is_plain = re.fullmatch(r"\w+(::\w+)*(<[\w:, ]+>)?", name)
    return Passed(Argument(kind, f"V{dtype.itemsize}", name if is_plain else ""), fields=dtype)


def best_fits(signatures: Sequence[Signature], arguments: Sequence[Any], passed: Sequence[Passed]
              ) -> list[Signature]:
    """Choose where there is no source for a compiler to choose from.

    Of the *signatures* that take the *arguments*, return those with the most arrays of their own
    types, and then the most other arguments.
    """
    def own_types(signature: Signature) -> list[int]:
        own = [each.argument.kind for each, wanted in zip(passed, signature.types, strict=True)
               if each.argument.is_of((_element(wanted) or wanted).name)]
        return [own.count("array"), len(own)]

    takers = [each for each in signatures if each.takes(arguments)
              and not resized_array(each, passed, names.template_arguments(each.name), True)]
    return [each for each in takers if own_types(each) == max(map(own_types, takers))]


def _element(wanted: Type) -> Type | None:
    pointer = conversions.pointer_in(wanted)
    return pointer[1].pointee if pointer else None


def resized_array(signature: Signature, passed: Sequence[Passed], deduced: Sequence[str],
                  or_unknown: bool = False) -> int:
    """Return the number of an argument whose numbers go to a *deduced* type of another size, or 0.

    An array of floats fits a ``float2 *``, but must not pass for complex in ``k(T *, T *)``. With
    *or_unknown*, a type that a symbol only names counts too.
    """
    for at, ((argument, *_), wanted) in enumerate(zip(passed, signature.types, strict=False)):
        element = _element(wanted)
        if not element or argument.kind != "array" or argument.dtype[0] == "V":
            continue
        is_open = element.name in deduced or (or_unknown and unknown_part(element))
        if is_open and argument.dtype[1:] != str(element.size) and argument.dtype != "u1":
            return at + 1
    return 0


def rounds_scalar(signature: Signature, passed: Sequence[Passed]) -> bool:
    """Whether *signature*, if it is no instance, takes a real number in a narrower type.

    A template of the same name may take the number as it is.
    """
    return not signature.name.endswith(">") and any(
        argument.kind == "scalar" and argument.dtype.startswith("f")
        and wanted.size < int(argument.dtype[1:])
        for (argument, *_), wanted in zip(passed, signature.types, strict=False))


def deciding_numbers(signature: Signature, passed: Sequence[Passed], position: int) -> list[int]:
    """Return the Python numbers whose type is a template argument and part of a parameter's."""
    return [at for at, (each, name) in enumerate(zip(passed, signature.type_names, strict=True))
            if each.is_python_number and name in names.template_arguments(signature.name)
            and name in signature.type_names[position]]


def with_array_types(signature: Signature, arguments: Sequence[Any], passed: Sequence[Passed]
                     ) -> Iterator[list[Argument]]:
    """Yield calls in which a Python number has the type of an array that it may have overruled.

    In ``k(Vec<T> *, T)``, C++ sees no ``T`` in an array of float32, and takes it from the number.
    """
    for position, (memory, wanted) in enumerate(zip(arguments, signature.types, strict=False)):
        dtype, element = memory.dtype if isinstance(memory, Memory) else None, _element(wanted)
        if dtype is None or not element or fits.fits(element, dtype):
            continue
        while dtype.names and not fits.narrow_kind(dtype):
            dtype = dtype[0].base
        real = np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype
        for at in deciding_numbers(signature, passed, position):
            call = [each.argument for each in passed]
            call[at] = _of_dtype("scalar", real, {}).argument
            yield call


def differs_by_numbers(kernel: str, rival: str, passed: Sequence[Passed]) -> bool:
    """Whether two demangled kernels read an allocation differently, and only numbers tell which."""
    own, other = names.parameter_types(kernel) or (), names.parameter_types(rival) or ()
    differing = [(each, a) for each, a, b in zip(passed, own, other, strict=False) if a != b]
    allocations = [each for each, name in differing if each.is_allocation and "*" in name]
    return (len(own) == len(other) and bool(allocations)
            and any(each.is_python_number for each, _ in differing)
            and all(each.is_python_number or each.is_allocation or each.argument.kind == "address"
                    for each, _ in differing))
