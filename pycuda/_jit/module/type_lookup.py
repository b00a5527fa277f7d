"""Finds the types of a module's parameters and variables, and their dtypes. It needs no GPU."""
from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pycuda._errors import CompileError, InputError
from pycuda._jit.cxx import builtin_types, demangle, lexer, names, probes
from pycuda._jit.cxx.builtin_types import from_name, unknown_part
from pycuda._jit.cxx.dtypes import dtype_of
from pycuda._jit.cxx.types import Complex, Opaque, Pointer, Scalar, Type, core_of
from pycuda._jit.module.loaded import LoadedModule
from pycuda._jit.module.program import Program, checked
from pycuda._jit.queries import layouts
from pycuda._jit.queries.kinds import Declaration, TypeLayout


_NO_TYPE = "that is not the name of a type, such as 'Particle' or 'Box<double>'."


class TypeLookup:
    """Asks the compiler about *program* for what symbols do not settle.

    Without a *program*, symbols are all there is. Its queries may raise :exc:`CompileError`.
    """

    def __init__(self, program: Program | None) -> None:
        self._program = program

    def parameters(self, symbol: str, name: str = "") -> list[Type] | None:
        """Return the types of the kernel that the user called *name*. Opaque ones may lack a size.

        If the kernel may come from compiled code, types may stay opaque, and a plain symbol may
        give None. Otherwise that is an :exc:`InputError`.
        """
        kernel, found = self._declared(symbol, name)
        if found is None:
            self._need_compiled_input(
                'it is extern "C", and no source declares it alone under this name. Give '
                f"get_kernel its namespace, or its parameter types, as in '{kernel}(float*, int)'.")
            return None
        try:
            return self._completed(kernel, found)
        except CompileError as error:
            if not (self._program and self._program.may_lack(error)):
                raise
            return self._as_recorded(demangle.readable(symbol), name) or found

    def prefetch(self, symbols: Iterable[str]) -> None:
        """Ask at once for the layouts that these kernels will need."""
        self._layouts([(kernel, unknown_part(each))
                       for kernel, found in map(self._declared, symbols) for each in found or ()])

    def named(self, name: str) -> Type:
        """Return the C++ type *name*, or raise :exc:`InputError`."""
        if name.strip() and not unknown_part(found := from_name(name.strip())):
            return found
        if not self._program:
            raise InputError("a finished image has no source that could tell its layout.")
        if not (name.strip() and names.is_expression(f"type<{name}>")):
            raise InputError(_NO_TYPE)
        result = checked(*self._program.run([TypeLayout(name)]))
        if not (described := layouts.type_of(result)):
            raise InputError(_NO_TYPE if names.PROBE_PREFIX in result.log else result.log)
        return described

    def variable(self, symbol: str, name: str = "") -> Type:
        """Return the type of a variable that the user called *name*, or raise :exc:`InputError`."""
        spellings = [names.nameable(demangle.readable(symbol))]
        if self._program and spellings == [symbol]:  # extern "C" hides its namespace
            spellings = [name]*("::" in name) + spellings + [
                qualifier + symbol for given in self._program.request.sources
                for qualifier in lexer.namespaces_around(symbol, given.source_text())]
        errors = []
        for spelling in dict.fromkeys(names.bare(each).removeprefix("::") for each in spellings):
            try:  # For a __managed__ one, decltype needs the parentheses, and so gives a reference.
                reference = self.named(f"decltype((::{spelling}))")
            except InputError as error:
                errors.append(error)
            else:
                assert isinstance(reference, Pointer)
                return reference.pointee
        raise errors[0]

    def number(self, symbol: str, position: int, size: int) -> Type:
        """Return the type of a parameter that takes a number, or raise :exc:`TypeError`."""
        try:
            _, found = self._declared(symbol)
            if found and isinstance(found[position], Opaque):
                found = self.parameters(symbol)
        except CompileError as error:
            raise TypeError(f"Its type is not known: {error}") from None
        whole = found[position] if found else Opaque("not known", size, 1, "unknown")
        if isinstance(whole, Scalar | Complex):
            return whole
        if isinstance(whole, Pointer):
            return from_name("unsigned long long")
        if isinstance(whole, Opaque) and size <= 8 and self._program and (
                self._program.artifact.untyped):
            return Scalar("an integer", size, size, "signed", True)  # as that release assumed
        raise TypeError(f"Its type is {whole.name}, so pass a value of that size.")

    def _declared(self, symbol: str, name: str = "") -> tuple[str, list[Type] | None]:
        """Return the kernel with its namespace, and its types as far as their names tell."""
        kernel = demangle.readable(symbol)
        if (texts := names.parameter_types(kernel)) is not None:
            read = builtin_types.of_numba if "[abi:v" in kernel else from_name
            return kernel, [read(text) for text in texts]
        spelling = name if names.is_expression(name) else kernel
        if self._program and kernel.isidentifier() and (
                found := self._program.declarations(spelling, kernel)):
            return found[0].name, _as_declared(found[0])
        return kernel, None

    def _completed(self, kernel: str, declared: Sequence[Type]) -> list[Type]:
        known = self._layouts([(kernel, unknown_part(each)) for each in declared])
        found, instance = list(declared), names.nameable(names.without_parameters(kernel))
        for position, whole in enumerate(declared):
            if unknown_part(whole) in known:
                found[position] = from_name(whole.name, known=known)
            elif unknown_part(whole):  # C++ cannot name a private class, but it may name the kernel
                name = probes.parameter_of(instance, position)
                if not (described := self._layouts([(kernel, name)])):
                    self._need_compiled_input(f"the type {whole.name} cannot be named outside it.")
                found[position] = described.get(name, whole)
        return found

    def _layouts(self, wanted: Sequence[tuple[str, str]]) -> dict[str, Type]:
        """Return the types that a source can name. Each name comes after its kernel's."""
        if not self._program:
            return {}
        has_several = len(self._program.request.sources) > 1  # or else kernels share queries
        queries = {}
        for kernel, name in wanted:
            near = names.without_arguments(names.nameable(kernel)) if has_several else ""
            if name and names.is_expression(f"type<{names.nameable(name)}>"):
                queries[TypeLayout(names.nameable(name), near*names.is_expression(near))] = name
        results = map(checked, self._program.run(list(queries)))
        return {name: whole for name, result in zip(queries.values(), results, strict=True)
                if (whole := layouts.type_of(result))}

    def _need_compiled_input(self, reason: str) -> None:
        """Refuse to check less than a source could tell, unless a bundle from before types did."""
        if self._program and not self._program.artifact.untyped:
            request = self._program.request
            has_libraries = request.libraries or request.options.libraries
            if len(request.inputs) == len(request.sources) and not has_libraries:
                raise InputError(reason)

    def _as_recorded(self, kernel: str, name: str) -> list[Type] | None:
        """Return the types from any declaration that a bundle without layouts may have."""
        assert self._program
        whole, short = names.nameable(kernel), names.nameable(names.without_parameters(kernel))
        for query in [(name, kernel), (whole, kernel), (short, kernel), (name, ""), (short, "")]:
            found = self._program.declarations(*query)
            if found and found[0].kernel == kernel:
                return _as_declared(found[0])
        return None


def _as_declared(declaration: Declaration) -> list[Type]:
    found = []
    for name, stored in zip(declaration.declared, declaration.stored, strict=True):
        whole = from_name(name)
        if name != stored and isinstance(integer := from_name(stored), Scalar):
            whole = replace(integer, name=name, kind="enum")
        elif isinstance(whole, Opaque):
            whole = replace(whole, kind="class")
        found.append(whole)
    return found


def _noted_dtype(module: LoadedModule, whole: Type) -> np.dtype[Any]:
    """Note the name of a struct for deduction, unless two structs have the same dtype."""
    dtype, name = dtype_of(whole), names.nameable(core_of(whole).name)
    if dtype.base.names and module.type_names.setdefault(dtype.base, name) != name:
        module.type_names[dtype.base] = ""
    return dtype


def named_dtype(module: LoadedModule, name: str) -> np.dtype[Any]:
    """Return the dtype of the C++ type *name*, or raise ``LogicError`` or :exc:`TypeError`."""
    if not isinstance(name, str):
        raise TypeError(f"a type's name is a str, not {type(name).__name__}")
    try:
        return _noted_dtype(module, TypeLookup(module.program).named(name))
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
        return _noted_dtype(module, whole)
    except InputError as error:
        raise module.connection.driver.LogicError(
            f"the type of {name} is not known: {error}\nUse get_global.") from None
    except TypeError as error:
        raise TypeError(f"{name} has no dtype: {error}. Use get_global.") from None
