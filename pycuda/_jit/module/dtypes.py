"""The dtypes of a loaded module's types and variables."""
from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pycuda._errors import InputError
from pycuda._jit.cxx.dtypes import dtype_of
from pycuda._jit.module.type_lookup import TypeLookup


if TYPE_CHECKING:
    import numpy as np

    from pycuda._jit.module.loaded import LoadedModule


def named_dtype(module: LoadedModule, name: str) -> np.dtype[Any]:
    """Return the dtype of the C++ type *name*, or raise ``LogicError`` or :exc:`TypeError`."""
    if not isinstance(name, str):
        raise TypeError(f"a type's name is a str, not {type(name).__name__}")
    try:
        return dtype_of(TypeLookup(module.program).named(name))
    except InputError as error:
        raise module.connection.driver.LogicError(
            f"the type {name!r} is not known: {error}") from None
    except TypeError as error:
        raise TypeError(f"{name} has no dtype: {error}.") from None


def variable_dtype(module: LoadedModule, name: str, size: int) -> np.dtype[Any]:
    """Do the same for the variable *name*, which has *size* bytes in the image."""
    try:
        whole = TypeLookup(module.program).variable(module.find(name, "variable").symbol, name)
        if whole.size != size:
            raise InputError(f"it has {size} bytes, but its source gives it {whole.size}.")
        return dtype_of(whole)
    except InputError as error:
        raise module.connection.driver.LogicError(
            f"the type of {name} is not known: {error}\nUse get_global.") from None
    except TypeError as error:
        raise TypeError(f"{name} has no dtype: {error}. Use get_global.") from None
