"""Recognises ``span`` and ``mdspan`` by what they store, since their members are private.

Every CCCL stores the pointer, then the dynamic extents, and then any strides.
"""
from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, cast

from pycuda._jit.cxx import names
from pycuda._jit.cxx.types import Pointer, Scalar, Span, Struct, Type, fields_of, flatten


_DYNAMIC = 2**64 - 1
_LAYOUT = r"(?:cuda::std::(?:__\d+::)?)?layout_(right|left|stride)(::mapping<.*)?"
_EXTENTS = r"\bextents<[^,<>]+((?:, ?\d+\w*)*)>"


def recognise(whole: Struct, base: str) -> Span | None:
    """Return the span that *whole* is, if any. *base* is the demangled name of its first base."""
    kind, arguments = names.identifier(whole.name), names.template_arguments(whole.name)
    if kind not in ("span", "mdspan") or len(arguments) < 2:
        return None
    stored = list(flatten(whole))
    if not (stored and isinstance(stored[0].type, Pointer) and stored[0].name.startswith("_")
            and all(isinstance(each.type, Scalar) for each in stored[1:])):
        return None
    pointer, *integers = stored

    if kind == "span":
        layout, lengths = "right", arguments[1]
    else:
        # The class's own name may spell its arguments with typedefs. A base's name never does.
        mapping = "".join(names.template_arguments(base)[1:2] or arguments[2:3])
        known = re.fullmatch(_LAYOUT, mapping)
        held = [name for name in _names_in(whole) if name.startswith("extents<")]
        shape = re.search(_EXTENTS, " ".join([mapping, *held, arguments[1]]))
        if not (known and shape):
            return None
        layout, lengths = known[1], shape[1]

    static = [int(number) for number in re.findall(r"\b\d+", lengths)]
    if len(integers) != static.count(_DYNAMIC) + (len(static) if layout == "stride" else 0):
        return None
    extents = [integers.pop(0)._replace(name=f"extent{axis}") if length == _DYNAMIC else length
               for axis, length in enumerate(static)]
    strides = [each._replace(name=f"stride{axis}") for axis, each in enumerate(integers)]
    return Span(whole.name, whole.size, whole.alignment, pointer._replace(name="data"),
                tuple(extents), cast("Any", layout), tuple(strides))


def _names_in(whole: Type) -> Iterator[str]:
    """Yield the names of the types that *whole* holds, and then its own."""
    for field in fields_of(whole):
        yield from _names_in(field.type)
    yield whole.name
