"""A kernel whose calls are checked against its signature."""
from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any

from pycuda._errors import Error
from pycuda._jit.calls import arrays, kernel_names, overloads
from pycuda._jit.calls.binding import Binder
from pycuda._jit.calls.launch import stream_handle


if TYPE_CHECKING:
    from collections.abc import Sequence

    from pycuda._jit.calls.binding import BoundKernel
    from pycuda._jit.calls.kernel_names import ResolvedName
    from pycuda._jit.calls.launch import Repeat
    from pycuda._jit.cxx.probes import Argument
    from pycuda._jit.module.loaded import LoadedModule

    Size = int | tuple[int, ...]

_MOST_REPEATS = 8


class Kernel:
    """One kernel, or a template or overloads among which each call chooses. Threads may share it.

    *target* is the one kernel. With a *family* as well, it is what the name means without a call.
    """

    def __init__(self, binder: Binder, target: BoundKernel | None,
                 family: ResolvedName | None = None) -> None:
        self._binder, self._target, self._family = binder, target, family
        self._chosen: dict[tuple[Argument, ...], BoundKernel] = {}
        #: Each launches if the types and dtypes are those of an earlier call. The latest is first.
        self._repeats: tuple[Repeat, ...] = ()

    def __repr__(self) -> str:
        return f"<Kernel {self._family.family if self._family else self._one().signature}>"

    def __call__(self, *args: Any, grid: Size, block: Size, shared: int = 0, stream: Any = None,
                 cooperative: bool = False) -> None:
        """Launch with *args*, converted to the parameters' types, or refuse and launch nothing."""
        handle = 0 if stream is None else stream_handle(stream, self._binder.driver.Stream)
        try:
            for repeat in self._repeats:
                if repeat(args, grid, block, shared, handle, cooperative):
                    return
        except (Error, TypeError, OverflowError, struct.error):
            pass  # nothing was launched, and the whole check says why

        arguments = self._inspect(args)
        signature, launcher = target = self._select(arguments)
        values = signature.check(arguments)
        packed = signature.pack(values)
        if any(isinstance(each, self._binder.classes.handler) for each in args):
            # A handler of an empty array has become a null pointer, and has nothing to copy.
            handlers = [value.source for value in values if isinstance(value, arrays.Memory)]
            launcher.launch_and_copy(handlers, packed, grid, block, shared, stream, cooperative)
        else:
            launcher.launch(packed, grid, block, shared, handle, cooperative)
            self._remember(args, arguments, target)

    def resolve(self, *args: Any) -> Kernel:
        """Return the kernel that a call with *args* would launch, or refuse them as that would."""
        arguments = self._inspect(args)
        target = self._select(arguments)
        target.signature.check(arguments)
        return Kernel(self._binder, target) if self._family else self

    @property
    def parameters(self) -> tuple[str, ...]:
        """The C++ types of the parameters."""
        return self._one().signature.type_names

    @property
    def function(self) -> Any:
        """The :class:`pycuda.driver.Function`."""
        return self._one().launcher.function

    def max_blocks(self, block: Size, shared: int = 0) -> int:
        """Return how many blocks can be resident at once, which is the largest cooperative grid."""
        return self._one().launcher.max_blocks(block, shared)

    def _one(self) -> BoundKernel:
        if self._target is None:
            assert self._family
            raise TypeError(f"{self._family.family} is a template or has overloads. Call "
                            "resolve(*args) for the kernel that some arguments select.")
        return self._target

    def _inspect(self, args: Sequence[Any]) -> list[Any]:
        classes = self._binder.classes
        return [arrays.inspect(each, classes) for each in args]

    def _select(self, arguments: Sequence[Any]) -> BoundKernel:
        if self._family is None:
            return self._one()
        described = overloads.for_deduction(self._family.family, arguments, self._binder.type_names)
        if described not in self._chosen:
            self._chosen[described] = self._binder.choose(
                self._family, self._target, arguments, described)
        return self._chosen[described]

    def _remember(self, args: Sequence[Any], arguments: Sequence[Any], target: BoundKernel) -> None:
        """Let later calls with the same types and dtypes skip the checks that those settle."""
        packer = target.signature.direct_packer(arguments)
        if not packer or (self._family and overloads.value_decides(arguments)):
            return
        dtypes = [each.dtype if isinstance(each, arrays.Memory) else None for each in arguments]
        repeat = target.launcher.repeater(packer, tuple(map(type, args)), tuple(dtypes))
        others = [other for other in self._repeats if other is not repeat]
        self._repeats = (repeat, *others[:_MOST_REPEATS - 1])


class Kernels:
    """The checked kernels of one *module*, by the names that they were asked for."""

    def __init__(self, module: LoadedModule) -> None:
        self._binder = Binder(module)
        self._found: dict[str, Kernel] = {}

    def get_kernel(self, name: str) -> Kernel:
        """Return the kernel, template or overloads *name*, or raise ``LogicError``."""
        if not isinstance(name, str):
            raise TypeError(f"a kernel's name is a str, not {type(name).__name__}")
        if name not in self._found:
            binder = self._binder
            resolved = kernel_names.interpret(
                name, binder.module.index, binder.module.artifact.names or [], binder.program)
            target = binder.bind_name(resolved) if resolved.kernel else None
            family = resolved if resolved.family else None
            self._found.setdefault(name, Kernel(binder, target, family))
        return self._found[name]
