"""Finds the types of a module's parameters and variables. It needs no GPU."""
from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pycuda._errors import CompileError, InputError
from pycuda._jit.cxx import builtin_types, demangle, names, probes, scopes
from pycuda._jit.cxx.builtin_types import from_name, unknown_part
from pycuda._jit.cxx.dtypes import dtype_of
from pycuda._jit.cxx.types import Complex, Opaque, Pointer, Scalar
from pycuda._jit.queries import layouts
from pycuda._jit.queries.kinds import TypeLayout


if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from pycuda._jit.cxx.types import Type
    from pycuda._jit.module.program import Program
    from pycuda._jit.queries.kinds import Declaration


class TypeLookup:
    """Asks the compiler about *program* for what symbols do not settle.

    Without a *program*, symbols are all there is. Its queries may raise :exc:`CompileError`.
    """

    def __init__(self, program: Program | None) -> None:
        self._program = program

    def parameters(self, symbol: str, name: str = "", declaration: Declaration | None = None
                   ) -> list[Type] | None:
        """Return the types of a kernel, or None if its symbol is plain and no source declares it.

        *name* is what the user called it, and *declaration* what the compiler did. An opaque type
        may lack its size.
        """
        kernel = demangle.readable(symbol)
        if declaration and declaration.kernel != kernel:
            declaration = None
        found = self.declared(symbol, name, declaration)
        if not found or not self._program:
            return found
        try:
            return self._completed(kernel, found)
        except CompileError as error:
            if not self._program.may_lack(error):
                raise
        # An older bundle has no layouts, but it may have a declaration.
        if not declaration and not kernel.isidentifier():
            declaration = self._recorded_declaration(kernel, name)
        return _as_declared(declaration) if declaration else found

    def declared(self, symbol: str, name: str = "", declaration: Declaration | None = None
                 ) -> list[Type] | None:
        """Do as :meth:`parameters`, but ask for no layouts."""
        kernel = demangle.readable(symbol)
        texts = names.parameter_types(kernel)
        if texts is None and self._program and not declaration and kernel.isidentifier():
            spelling = name if names.is_expression(name) else kernel
            declaration = next(iter(self._program.declarations(spelling, kernel)), None)
        if declaration and declaration.kernel == kernel:
            return _as_declared(declaration)
        read = builtin_types.of_numba if "[abi:v" in kernel else from_name
        return None if texts is None else [read(text) for text in texts]

    def prefetch(self, kernels: Iterable[tuple[str, Declaration | None]]) -> None:
        """Ask at once for the layouts that these symbols, with their declarations, will need."""
        self._described(dict(enumerate(
            self._query(unknown_part(each), demangle.readable(symbol))
            for symbol, declaration in kernels
            for each in self.declared(symbol, "", declaration) or () if unknown_part(each))))

    def named(self, name: str) -> Type:
        """Return the C++ type *name*, or raise :exc:`InputError`."""
        if not unknown_part(found := from_name(name.strip())):
            return found
        if not self._program:
            raise InputError("a finished image has no source that could tell its layout.")
        if not names.is_expression(f"type<{name}>"):
            raise InputError("that is not the name of a type, such as 'Particle' or 'Box<double>'.")
        result = self._program.result(TypeLayout(name))
        if not (described := layouts.type_of(result)):
            raise InputError(result.log)
        return described

    def variable(self, symbol: str, name: str = "") -> Type:
        """Return the type of a variable that the user called *name*, or raise :exc:`InputError`."""
        spellings = [names.nameable(demangle.readable(symbol))]
        if self._program and spellings == [symbol]:  # extern "C" hides its namespace
            spellings = [name]*("::" in name) + spellings + [
                qualifier + symbol for given in self._program.request.sources
                for qualifier in scopes.qualifiers(symbol, given.source_text())]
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

    def number(self, symbol: str, position: int, size: int) -> np.dtype[Any]:
        """Return the dtype of a parameter that takes a number, or raise :exc:`TypeError`."""
        try:
            found = self.declared(symbol)
            if found and isinstance(found[position], Opaque):
                found = self.parameters(symbol)
        except CompileError as error:
            raise TypeError(f"Its type is not known: {error}") from None
        whole = found[position] if found else Opaque("not known", size, 1, "unknown")
        if isinstance(whole, Pointer | Complex) or (
                isinstance(whole, Scalar) and not whole.kind.startswith(("bfloat", "float8"))):
            return dtype_of(whole)
        if isinstance(whole, Opaque) and size <= 8 and self._program and (
                self._program.artifact.untyped):
            return np.dtype(f"i{size}")  # as the release that recorded the bundle assumed
        raise TypeError(f"Its type is {whole.name}, so pass a value of that size.")

    def _completed(self, kernel: str, declared: Sequence[Type]) -> list[Type]:
        found = list(declared)
        queries = {at: self._query(part, kernel)
                   for at, each in enumerate(found) if (part := unknown_part(each))}
        for at, described in self._described(queries).items():
            found[at] = from_name(found[at].name, known={unknown_part(found[at]): described})
            del queries[at]
        # C++ cannot name a private or a local class, but it may name the kernel.
        name = names.nameable(names.without_parameters(kernel))
        queries = {at: self._query(probes.parameter_of(name, at), kernel) for at in queries}
        for at, described in self._described(queries).items():
            found[at] = described
        return found

    def _query(self, name: str, kernel: str) -> TypeLayout:
        """The kernels of a single source share their queries."""
        has_several = self._program and len(self._program.request.sources) > 1
        near = names.identifier(names.nameable(kernel)) if has_several else ""
        return TypeLayout(names.nameable(name), near)

    def _described(self, queries: dict[int, TypeLayout]) -> dict[int, Type]:
        """Return the types that a source can name."""
        asked = [query for query in dict.fromkeys(queries.values())
                 if names.is_expression(f"type<{query.name}>")]
        results = self._program.run(asked) if self._program and asked else []
        found = {}
        for query, result in zip(asked, results, strict=False):
            if isinstance(result, CompileError):
                raise result
            found[query] = layouts.type_of(result)
        return {at: described for at, query in queries.items() if (described := found.get(query))}

    def _recorded_declaration(self, kernel: str, name: str) -> Declaration | None:
        assert self._program
        whole, short = names.nameable(kernel), names.nameable(names.without_parameters(kernel))
        for query in [(whole, kernel), (short, kernel), (name, "")]:
            found = self._program.declarations(*query)
            if found and found[0].kernel == kernel:
                return found[0]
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
