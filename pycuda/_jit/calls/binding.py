"""Gives the kernels of a loaded module their signatures, and finds the one that a call selects."""
from __future__ import annotations

import contextlib
import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from pycuda._errors import Error, InputError
from pycuda._jit.calls import arrays, overloads
from pycuda._jit.calls.arguments import Signature
from pycuda._jit.calls.kernel_names import is_expression, nameable
from pycuda._jit.calls.launch import Launcher
from pycuda._jit.cxx import demangle, parameter_types
from pycuda._jit.cxx.builtin_types import from_name
from pycuda._jit.module.loaded import Location
from pycuda.compyte.dtypes import DTYPE_TO_NAME


if TYPE_CHECKING:
    from collections.abc import Sequence

    from pycuda._jit.binary.parameters import Layout
    from pycuda._jit.calls.kernel_names import ResolvedName
    from pycuda._jit.cxx.probes import Argument
    from pycuda._jit.module.loaded import LoadedModule
    from pycuda._jit.module.program import Program
    from pycuda._jit.queries.signatures import Declaration

_NO_SOURCE = ('Only the sizes of the parameters are known, because the kernel is extern "C" in a '
              "finished image, with no source.")
_UNNAMED = ('Only the sizes of the parameters are known, because the kernel is extern "C", and the '
            "module's sources do not declare it alone under this name. If they do declare it, give "
            "get_kernel its namespace or its parameter types.")


class BoundKernel(NamedTuple):
    """One kernel, ready to be called."""

    signature: Signature
    launcher: Launcher


class Binder:
    """Makes the targets of one *module*, each once."""

    def __init__(self, module: LoadedModule) -> None:
        self.module = module
        self.driver = driver = cast("Any", module.connection.driver)
        with module.connection.activated():
            self.inspector = arrays.Inspector(driver)
        self.program = module.program
        self.type_names = DTYPE_TO_NAME
        self._targets: dict[str, BoundKernel] = {}

    def bind_name(self, resolved: ResolvedName) -> BoundKernel:
        """Return the one kernel that a name means, or raise ``LogicError``."""
        module, name = self.module, resolved.kernel
        if module.artifact.names is None:  # only the driver knows a compressed image's symbols
            with contextlib.suppress(Error):
                module.module.get_function(name)
                return self.bind(Location(module.module, name, module.artifact.image), name)
        return self.bind(module.find(name, "kernel"), name, resolved.declaration)

    def bind(self, location: Location, name: str = "", declaration: Declaration | None = None
             ) -> BoundKernel:
        """*name* is what the user called the kernel, and *declaration* what the compiler did."""
        if location.symbol in self._targets:
            return self._targets[location.symbol]
        with self.module.connection.activated():
            function = location.module.get_function(location.symbol)
            layout = function._parameter_layout()
        if layout is None:
            raise self.driver.LogicError(
                f"the image does not show the parameters of {demangle.readable(location.symbol)}, "
                "and a driver before CUDA 12.4 cannot tell. Use get_function, or load a cubin.")

        signature = signature_of(location.symbol, layout, self.program, name, declaration)
        launcher = Launcher(self.module.connection, function, signature.name, signature.offsets)
        target = BoundKernel(signature, launcher)
        if signature.why_untyped:  # another name may yet give the types
            return target
        return self._targets.setdefault(location.symbol, target)

    def choose(self, resolved: ResolvedName, default: BoundKernel | None, arguments: Sequence[Any],
               described: Sequence[Argument]) -> BoundKernel:
        """Return the member of a family that a call selects, or else the *default*."""
        name, known, reason = resolved.family, resolved.members, ""
        deduced = None
        if self.program:
            try:
                deduced, reason = self._deduce(self.program, name, arguments, described)
            except InputError as error:
                raise self.driver.LogicError(f"{name} cannot be chosen: {error}") from None
            if deduced and not overloads.refuses_scalar(deduced.signature, arguments, described):
                return deduced
        # An overload may yet be in a compiled input, which the compiler has not seen. And C++
        # would rather cut 1.5 to an int, which is refused, than convert it to a __half.
        if reason or deduced:
            known = [entry for entry in known if not _name_of(entry.readable).endswith(">")]

        targets = dict(self.bind(self.module.find(entry.symbol, "kernel")) for entry in known)
        fits = overloads.best_fits(list(targets), arguments, described)
        if len(fits) == 1:
            return BoundKernel(fits[0], targets[fits[0]])
        if fallback := deduced or default:
            return fallback
        if not reason:
            reason = "The image has these, and get_kernel takes their full names:" + "".join(
                f"\n  {signature}" for signature in fits or targets)
        if self.program and any(each.dtype == "f2" for each in described):
            reason += "\nFor float16, the source has to include <cuda_fp16.h>."
        passed = ", ".join(arrays.describe(argument) for argument in arguments)
        raise TypeError(f"{name}: the arguments ({passed}) select "
                        f"{'several kernels' if fits else 'no kernel'}.\n{reason}")

    def _deduce(self, program: Program, name: str, arguments: Sequence[Any],
                described: Sequence[Argument]) -> tuple[BoundKernel | None, str]:
        kernel, reason = program.deduce(name, described)
        if not kernel:
            return None, reason
        target = self.bind(self.locate(kernel), name)
        if (overloads.refuses_scalar(target.signature, arguments, described)
                or overloads.rounds_scalar(target.signature, described)):
            # The arrays may also allow a rival that takes this scalar as it is.
            if rival := program.deduce(name, described, scalars_first=True).kernel:
                target = self.bind(self.locate(rival), name)
        return target, ""

    def locate(self, kernel: str) -> Location:
        """Find the demangled *kernel*, and compile it if it is an instance that the image lacks."""
        if entries := self.module.index.with_signature(kernel, "kernel"):
            return self.module.find(entries[0].symbol if len(entries) == 1 else kernel, "kernel")
        try:
            return self.module.find(nameable(kernel), "kernel")
        except Error:
            # A demangler's spelling of a parameter's type is not always C++.
            location = self.module.find(nameable(_name_of(kernel)), "kernel")
            if demangle.readable(location.symbol) != kernel:
                raise
            return location


def signature_of(symbol: str, layout: Layout, program: Program | None, name: str = "",
                 declaration: Declaration | None = None) -> Signature:
    """Take the types from the *symbol*, or ask the compiler where that does not settle them."""
    kernel = demangle.readable(symbol)
    texts = parameter_types.split(kernel)
    if texts is not None and len(texts) != len(layout):
        texts = None
    why_untyped = _UNNAMED if program else _NO_SOURCE

    is_settled = not layout or (texts is not None and all(map(parameter_types.is_certain, texts)))
    if program and not is_settled and not (declaration and declaration.kernel == kernel):
        try:
            declaration = _declaration_of(kernel, name, program)
        except InputError as error:
            why_untyped = f"Only the sizes of the parameters are known: {error}"

    if declaration and declaration.kernel == kernel and len(declaration.declared) == len(layout):
        return Signature(_name_of(kernel), layout, [
            dataclasses.replace(from_name(stored or text, size), name=text)
            for text, stored, (_, size)
            in zip(declaration.declared, declaration.stored, layout, strict=True)])
    if texts is None and layout:
        return Signature(_name_of(kernel), layout, None, why_untyped)
    return Signature(_name_of(kernel), layout, [
        from_name(text, size) for text, (_, size) in zip(texts or (), layout, strict=True)])


def _declaration_of(kernel: str, name: str, program: Program) -> Declaration | None:
    is_plain = kernel.isidentifier()
    spellings = [name or kernel] if is_plain else [nameable(kernel), nameable(_name_of(kernel))]
    for spelling in spellings:
        if is_expression(spelling) and (found := program.declarations(spelling, kernel)):
            return found[0]
    return None


def _name_of(kernel: str) -> str:
    return demangle.split_parameters(kernel)[0]
