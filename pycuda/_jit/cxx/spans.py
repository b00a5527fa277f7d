"""Recognises ``span`` and ``mdspan`` by what they store, since their members are private.

Every CCCL stores the pointer, then the dynamic extents, and then any strides.
"""
from __future__ import annotations

import re
from typing import Any, cast

from pycuda._jit.cxx import names
from pycuda._jit.cxx.types import Pointer, Scalar, Span, Struct, flatten


_DYNAMIC = 2**64 - 1
_NAMESPACE = r"(?:cuda::std::(?:__\d+::)?)?"
_MAPPING = (rf"{_NAMESPACE}extents<[^,<>]+(?P<lengths>(?:, ?\d+\w*)*)> "
            rf"{_NAMESPACE}layout_(?P<layout>right|left|stride)")


def recognise(whole: Struct) -> Span | None:
    """Return the span that *whole* is, if any. Its name must have no typedef in the way."""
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
    elif mapping := re.fullmatch(_MAPPING, " ".join(arguments[1:3])):
        layout, lengths = mapping["layout"], mapping["lengths"]
    else:
        return None

    static = [int(number) for number in re.findall(r"\b\d+", lengths)]
    if len(integers) != static.count(_DYNAMIC) + (len(static) if layout == "stride" else 0):
        return None
    extents = [integers.pop(0)._replace(name=f"extent{axis}") if length == _DYNAMIC else length
               for axis, length in enumerate(static)]
    strides = [each._replace(name=f"stride{axis}") for axis, each in enumerate(integers)]
    return Span(whole.name, whole.size, whole.alignment, pointer._replace(name="data"),
                tuple(extents), cast("Any", layout), tuple(strides))
