"""Gives the kernels of a loaded module their signatures."""
from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Sequence

from pycuda._errors import CompileError, Error, InputError, LinkError
from pycuda._jit.base import workers
from pycuda._jit.binary.parameters import Layout
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.request import Request
from pycuda._jit.calls import arrays, kernel_names
from pycuda._jit.calls.arguments import Signature
from pycuda._jit.calls.kernel_names import ResolvedName
from pycuda._jit.calls.launch import BoundKernel
from pycuda._jit.cxx import demangle, names
from pycuda._jit.cxx.types import Opaque
from pycuda._jit.module.instance_images import Location
from pycuda._jit.module.loaded import LoadedModule
from pycuda._jit.module.lookup import Index
from pycuda._jit.module.program import Program
from pycuda._jit.module.type_lookup import TypeLookup


class Binder:
    """Makes the targets of one *module*, each once."""

    def __init__(self, module: LoadedModule) -> None:
        self.module, self.program = module, module.program
        self.driver = module.connection.driver
        with module.connection.activated():
            self.inspector = arrays.Inspector(self.driver)
        self._targets: dict[str, BoundKernel] = {}
        #: For a family, those of the same template that were asked for together with it.
        self.sweeps: dict[str, list[str]] = {}

    def interpret(self, name: str) -> ResolvedName:
        """Return what *name* means, or raise ``LogicError``."""
        module = self.module
        if self._seems_instance(name) and (errors := self._compile([name])):
            raise errors[name]
        try:
            return kernel_names.interpret(name, module.index, module.artifact.names or [],
                                          self.program, module.known_symbol(name))
        except InputError as error:
            raise self.driver.LogicError(f"{name} cannot be looked up: {error}") from None

    def _seems_instance(self, name: str) -> bool:
        return bool(self.program and "<" in name and kernel_names.can_be_family(name)
                    and kernel_names.seems_complete(name, self.program.request))

    def _compile(self, instances: Sequence[str]) -> dict[str, Exception]:
        """Look up what may be *instances*. Return the errors of those that do not compile."""
        return {name: error for name, error in self.module.prefetch(instances, "kernel").items()
                if type(error.__cause__) in (CompileError, LinkError)}

    def prefetch(self, wanted: Sequence[str]) -> dict[str, Exception]:
        """Compile together what these names will need. Return the errors of some that fail."""
        def interpret(name: str) -> ResolvedName:
            with contextlib.suppress(Error):
                return self.interpret(name)
            return ResolvedName()

        # Where the first name of a template is an instance, so are those with as many arguments.
        alike: dict[tuple[str, int], list[str]] = {}
        for name in wanted:
            if "<" in name and kernel_names.can_be_family(name):
                shape = names.identifier(name), len(names.template_arguments(name))
                alike.setdefault(shape, []).append(name)
        errors = self._compile([
            name for group in alike.values()
            if self._seems_instance(group[0]) or interpret(group[0]).kernel for name in group])

        resolved = workers.parallel(interpret, [name for name in wanted if name not in errors])
        self.prefetch_kernels([each.kernel for each in resolved if each.kernel])
        sweeps: dict[str, list[str]] = {}
        for family in (each.family for each in resolved if each.family):
            self.sweeps[family] = sweeps.setdefault(names.identifier(family), [])
            self.sweeps[family].append(family)
        return errors

    def prefetch_kernels(self, kernels: Sequence[str]) -> None:
        """Compile these *kernels* together, and then their types. Errors come again on use."""
        self.module.prefetch(kernels, "kernel")
        with contextlib.suppress(CompileError):
            TypeLookup(self.program).prefetch(filter(None, map(self.module.known_symbol, kernels)))

    def bind_name(self, name: str) -> BoundKernel:
        """Return the one kernel that *name* means, or raise ``LogicError``."""
        module = self.module
        if module.artifact.names is None:  # only the driver knows a compressed image's symbols
            with contextlib.suppress(Error):
                module.module.get_function(name)
                return self.bind(Location(module.module, name), name)
        return self.bind(module.find(name, "kernel"), name)

    def bind(self, location: Location, name: str = "") -> BoundKernel:
        """*name* is what the user called the kernel."""
        if location.symbol in self._targets:
            return self._targets[location.symbol]
        with self.module.connection.activated():
            function = location.module.get_function(location.symbol)
            layout = function._parameter_layout()
        function._program = self.program
        kernel = demangle.readable(location.symbol)
        if layout is None:
            raise self.driver.LogicError(
                f"the image does not show the parameters of {kernel}, and a driver before CUDA "
                "12.4 cannot tell. Use get_function, or load a cubin.")
        try:
            signature = signature_of(location.symbol, layout, self.program, name)
        except InputError as error:
            raise self.driver.LogicError(f"calls of {kernel} cannot be checked: {error}\n"
                                         "get_function checks only sizes.") from None

        target = BoundKernel(self.module.connection, function, signature)
        if signature.why_untyped:  # another name may yet give the types
            return target
        return self._targets.setdefault(location.symbol, target)


def signature_of(symbol: str, layout: Layout, program: Program | None, name: str = "") -> Signature:
    """Take the types from the *symbol*, or ask the compiler where that does not settle them."""
    kernel = names.without_parameters(demangle.readable(symbol))
    types = TypeLookup(program).parameters(symbol, name) if layout else []
    if types is None or len(types) != len(layout):
        return Signature(kernel, layout, None)

    for position, (whole, (_, size)) in enumerate(zip(types, layout, strict=True)):
        if isinstance(whole, Opaque) and not whole.size:
            types[position] = dataclasses.replace(whole, size=size)
        elif whole.size != size and program:
            raise InputError(f"parameter {position + 1} has {size} bytes, but its source gives "
                             f"{whole.name} {whole.size}.")
    return Signature(kernel, layout, types)


def ask_ahead(request: Request, artifact: Artifact) -> None:
    """Ask what ``get_kernel`` and ``get_variable`` would, if a ``SourceModule`` could load this.

    So a bundle that is recorded by ``compile`` with no GPU has those types too.
    """
    if (not request.sources or request.archs or request.target != "cubin"
            or request.relocatable != request.link):
        return
    program, entries = Program(request, artifact, None, {}), artifact.names or []
    index, lookup = Index(entries, artifact.symbols, has_source=True), TypeLookup(program)
    for entry in entries:
        with contextlib.suppress(CompileError):
            if entry.kind == "variable":
                lookup.variable(entry.symbol)
            else:
                name = names.nameable(names.without_parameters(entry.readable))
                kernel_names.interpret(name, index, entries, program)
                lookup.parameters(entry.symbol, name)
