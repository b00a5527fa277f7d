"""Describes arguments for the choice among overloads and instances. It needs no GPU."""
from __future__ import annotations

import numbers
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from pycuda._jit.calls import arrays, conversions, fits
from pycuda._jit.calls.arrays import Group, Memory, Unreadable
from pycuda._jit.cxx.parameter_types import ARITHMETIC
from pycuda._jit.cxx.probes import Argument
from pycuda._jit.cxx.types import Pointer


if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from pycuda._jit.calls.arguments import Signature

    #: The C++ names that are registered for dtypes.
    TypeNames = Mapping[Any, str]

_ADDRESS = Argument("address")


def for_deduction(name: str, arguments: Sequence[Any], type_names: TypeNames
                  ) -> tuple[Argument, ...]:
    """Describe the inspected *arguments* of the kernel *name*. Refuse what no parameter takes."""
    described = [_describe(argument, type_names) for argument in arguments]
    if None in described:
        position = described.index(None)
        argument = arguments[position]
        advice = (argument.reason if isinstance(argument, Unreadable)
                  else conversions.advice_for_pointer(argument))
        raise TypeError(f"{name}: argument {position + 1} is {arrays.describe(argument)}, which no "
                        f"parameter takes. {advice}")
    return tuple(filter(None, described))


def _describe(argument: Any, type_names: TypeNames) -> Argument | None:
    if isinstance(argument, Memory):
        if argument.dtype is None:
            return _ADDRESS
        if fits.narrow_kind(argument.dtype) == "bfloat16":
            return Argument("array", "V2", "__nv_bfloat16")
        if not argument.dtype.isnative:  # no C++ type has its byte order
            return Argument("array", f"V{argument.dtype.itemsize}")
        return _of_dtype("array", argument.dtype, type_names)
    argument = conversions.plain_scalar(argument)
    if isinstance(argument, np.number | np.bool_):
        return _of_dtype("scalar", argument.dtype, type_names)
    if isinstance(argument, bool):
        return Argument("scalar", "b1")
    if isinstance(argument, int):
        return Argument("scalar", "i8" if argument < 1 << 63 else "u8")
    if isinstance(argument, numbers.Complex):
        return Argument("scalar", "f8" if isinstance(argument, numbers.Real) else "c16")

    if isinstance(argument, Group):
        return Argument("record", "V0")
    record = conversions.record_of(argument)
    if record is None or (isinstance(argument, np.ndarray) and argument.ndim):
        return None
    if isinstance(argument, np.void | np.ndarray):
        return _of_dtype("record", argument.dtype, type_names)
    return Argument("record", f"V{len(record[0])}")


def value_decides(arguments: Sequence[Any]) -> bool:
    """Whether there is a Python integer that NumPy gives another type than smaller ones."""
    return any(isinstance(argument, int) and argument >= 1 << 63 for argument in arguments)


def _of_dtype(kind: str, dtype: np.dtype[Any], type_names: TypeNames) -> Argument:
    name = type_names.get(dtype, "") if dtype.kind == "V" else ""
    name = name.removeprefix("struct ")
    is_plain = re.fullmatch(r"\w+(::\w+)*(<[\w:, ]+>)?", name)
    return Argument(kind, f"{dtype.kind}{dtype.itemsize}", name if is_plain else "")


def best_fits(signatures: Sequence[Signature], arguments: Sequence[Any],
              described: Sequence[Argument]) -> list[Signature]:
    """Choose where there is no source for a compiler to choose from.

    Return the *signatures* that take the *arguments*, and whose pointers are to the arrays' own
    types wherever the choice is open. Of several, prefer those with the most arguments' own types.
    """
    takers = [signature for signature in signatures if _takes(signature, arguments)
              and _arrays_match(signature, signatures, described)]
    scores = [_own_types(signature, described) for signature in takers]
    return [each for each, score in zip(takers, scores, strict=True) if score == max(scores)]


def _own_types(signature: Signature, described: Sequence[Argument]) -> tuple[int, int]:
    """Count the arrays, and then the other arguments, whose parameters have their own types."""
    pointers = others = 0
    for argument, parameter in zip(described, signature.types, strict=True):
        if argument.kind != "array":
            others += _is_own_type(argument, parameter.name)
        elif isinstance(parameter, Pointer):
            pointers += _is_own_type(argument, parameter.pointee.name)
    return pointers, others


def rounds_scalar(signature: Signature, described: Sequence[Argument]) -> bool:
    """Whether *signature*, if it is no instance, takes a real number in a narrower type.

    A template of the same name may take the number as it is.
    """
    return not signature.name.endswith(">") and any(
        argument.kind == "scalar" and argument.dtype.startswith("f")
        and parameter.size < int(argument.dtype[1:])
        for argument, parameter in zip(described, signature.types, strict=False))


def refuses_scalar(signature: Signature, arguments: Sequence[Any], described: Sequence[Argument]
                   ) -> bool:
    """Whether the type of a scalar, which C++ may not have been told, rules *signature* out."""
    return any(each.kind == "scalar" for each in described) and not _takes(signature, arguments)


def _takes(signature: Signature, arguments: Sequence[Any]) -> bool:
    try:
        signature.check(arguments)
    except TypeError:
        return False
    except (ValueError, OverflowError):
        pass  # values do not choose
    return True


def _arrays_match(signature: Signature, rivals: Sequence[Signature], described: Sequence[Argument]
                  ) -> bool:
    """Keep ``sum<float4>``, whose pointer takes any array, from being chosen for float64."""
    for position, argument in enumerate(described):
        parameter = signature.types[position]
        pointee = parameter.pointee.name if isinstance(parameter, Pointer) else ""
        if argument.kind != "array" or pointee in ("", "void", *ARITHMETIC):
            continue
        differs = any(rival.type_names[position] != signature.type_names[position]
                      for rival in rivals if len(rival.types) == len(described))
        is_open = differs or pointee in signature.name.partition("<")[2]
        may_be_it = argument.dtype.startswith("V") and not argument.name
        if is_open and not may_be_it and not _is_own_type(argument, pointee):
            return False
    return True


def _is_own_type(argument: Argument, text: str) -> bool:
    if argument.dtype in ("c8", "c16"):
        part = "float" if argument.dtype == "c8" else "double"
        return text == f"{part}2" or text.endswith(f"complex<{part}>")
    return text == argument.name or ARITHMETIC.get(text) == argument.dtype
