"""A kernel whose calls are checked against its signature."""
from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pycuda._jit.calls import arrays, overloads, plans
from pycuda._jit.calls.binding import Binder
from pycuda._jit.calls.choice import Call
from pycuda._jit.calls.kernel_names import ResolvedName
from pycuda._jit.calls.launch import CONTEXT_ADVICE, BoundKernel, Options
from pycuda._jit.calls.libraries import stream_handle
from pycuda._jit.module.copies import ModuleCopy, to_pickle
from pycuda._jit.module.loaded import LoadedModule
from pycuda.compyte.dtypes import DTYPE_TO_NAME


Size = int | tuple[int, ...]

_MOST_PLANS = 16


class Kernel:
    """One kernel, or a template or overloads among which each call chooses. Threads may share it.

    It is what *name* means in the module of the *binder*. With no name, it is the *target* that
    :meth:`resolve` selected. A family has a target too if its name means one kernel without a call.
    """

    def __init__(self, binder: Binder, name: str = "", target: BoundKernel | None = None) -> None:
        self._binder, self._name = binder, name
        self._resolved = ResolvedName() if target else binder.interpret(name)
        self._target = binder.bind_name(self._resolved.kernel) if self._resolved.kernel else target
        self._chosen: dict[object, BoundKernel] = {}
        self._set_plans(())

    def __reduce__(self) -> tuple[Any, ...]:
        module = self._binder.module
        name = self._name or module.name_of(self.function._symbol())
        return _UnloadedKernel, (to_pickle(module), name, not self._name)

    def __copy__(self, memo: object = None) -> Kernel:
        return self

    __deepcopy__ = __copy__

    def __repr__(self) -> str:
        return f"<Kernel {self._resolved.family or self._one().signature}>"

    def __call__(self, *args: Any, grid: Size, block: Size, shared: int = 0, stream: Any = None,
                 cooperative: bool = False, cluster: Size | None = None, dependent: bool = False
                 ) -> None:
        """Launch with *args*, converted to the parameters' types, or refuse and launch nothing."""
        if stream is not None:
            stream = stream_handle(stream, self._binder.driver.Stream)
        if self._repeat(args, grid, block, shared, stream, cooperative, cluster, dependent):
            return

        options = Options(grid, block, shared, stream, cooperative, cluster, dependent)
        if self._binder.driver._calls.active_context() == self._binder.module.connection.context:
            self._check_and_launch(args, options)
        else:
            self._call_from_elsewhere(args, options)

    def resolve(self, *args: Any) -> Kernel:
        """Return the kernel that a call with *args* would launch, or refuse them as that would."""
        with self._binder.module.connection.activated():
            arguments = self._inspect(args)
        target = self._select(arguments)
        target.signature.check(arguments)
        return Kernel(self._binder, target=target) if self._resolved.family else self

    @property
    def parameters(self) -> tuple[str, ...]:
        """The C++ types of the parameters."""
        return self._one().signature.type_names

    @property
    def function(self) -> Any:
        """The :class:`pycuda.driver.Function`."""
        return self._one().function

    def max_blocks(self, block: Size, shared: int = 0, *, cluster: Size | None = None) -> int:
        """Return how many blocks can be resident at once, which is the largest cooperative grid."""
        return self._one().max_blocks(block, shared, cluster)

    def _one(self) -> BoundKernel:
        if self._target is None:
            raise TypeError(f"{self._resolved.family} is a template or has overloads. Call "
                            "resolve(*args) for the kernel that some arguments select.")
        return self._target

    def _inspect(self, args: Sequence[Any], stream: int | None = None) -> list[Any]:
        return [self._binder.inspector.inspect(each, stream) for each in args]

    def _select(self, arguments: Sequence[Any]) -> BoundKernel:
        if not self._resolved.family:
            return self._one()
        type_names = self._binder.module.type_names | DTYPE_TO_NAME
        passed = overloads.for_deduction(self._resolved.family, arguments, type_names)
        # C++ is told the same of a c_void_p and a uint64, but they go to different parameters.
        key = passed, *(type(getattr(each, "source", each)) for each in arguments)
        if key not in self._chosen:
            self._chosen[key] = Call(self._binder, self._resolved, arguments, passed).choose(
                self._target)
        return self._chosen[key]

    def _check_and_launch(self, args: Sequence[Any], options: Options) -> None:
        """Check the call in whole, and let C++ repeat it for the same types and dtypes."""
        arguments = self._inspect(args, options.stream)
        target = self._select(arguments)
        target.launch(arguments, options)
        if step := plans.step_for(arguments, target.signature):
            plan = self._binder.driver._calls.Plan(target.native, step)
            self._set_plans((plan, *self._plans[:_MOST_PLANS - 1]))

    def _set_plans(self, latest_first: tuple[Any, ...]) -> None:
        self._plans = latest_first
        #: Takes the arguments and each of the options. Says whether one of the plans launched.
        self._repeat = self._binder.driver._calls.repeater(latest_first)

    def _call_from_elsewhere(self, args: tuple[Any, ...], options: Options) -> None:
        """Make the module's context current for one call, if the arrays can belong to it.

        Each context has a default stream of its own, so work in another would not be waited for.
        """
        native, device = self._binder.driver._calls, self._binder.inspector.device
        has_rival = native.active_context() and native.active_device() == device
        with self._binder.module.connection.activated():
            if has_rival or (not native.primary_context_is_active() and any(
                    each.stream is not None for each in arrays.memories(self._inspect(args)))):
                raise self._binder.driver.LogicError(f"{self!r}: {CONTEXT_ADVICE}")
            if not self._repeat(args, *options):
                self._check_and_launch(args, options)


class _UnloadedKernel(Kernel):
    """A kernel that was unpickled. Its first use loads the *module*, and makes it a plain one."""

    def __init__(self, module: ModuleCopy, name: str, is_resolved: bool) -> None:
        self._copy = module, name, is_resolved

    def __reduce__(self) -> tuple[Any, ...]:
        return _UnloadedKernel, (to_pickle(self._copy[0]), *self._copy[1:])

    def __repr__(self) -> str:
        return f"<Kernel {self._copy[1]}>"

    def __getattr__(self, attribute: str) -> Any:
        if attribute in ("_binder", "_target", "_resolved", "_repeat"):
            module, name, is_resolved = self._copy
            binder = Binder(module.load())
            kernel = (Kernel(binder, target=binder.bind_name(name)) if is_resolved
                      else Kernel(binder, name))
            vars(self).update(vars(kernel))
            self.__class__ = Kernel  # type: ignore[assignment]
        return object.__getattribute__(self, attribute)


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
            self._found.setdefault(name, Kernel(self._binder, name))
        return self._found[name]

    def prefetch(self, names: Sequence[str]) -> dict[str, Exception]:
        """Compile in parallel what :meth:`get_kernel` will need. Return the names that fail."""
        return self._binder.prefetch([name for name in names if name not in self._found])
