"""Launches a kernel whose arguments are packed, and says why a launch failed."""
from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from pycuda._errors import Error


if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    #: Takes the arguments, grid, block, shared, stream handle and cooperative. Says if it launched.
    Repeat = Callable[[tuple[Any, ...], Any, Any, Any, int, bool], bool]

Extents = tuple[int, int, int]

_WRONG_CONTEXT = ("invalid resource handle", "invalid device context", "context is destroyed")
_CONTEXT_ADVICE = (
    "the kernel, or the stream, does not belong to the current context. PyTorch and CuPy make the "
    "primary context current, so with them, import pycuda.autoprimaryctx in place of "
    "pycuda.autoinit. On another thread, push the module's context first.")


def extents(value: Any, what: str) -> Extents:
    """Return the three sizes of a grid or a block, which errors call *what*."""
    try:
        sizes = [operator.index(size) for size in (value if isinstance(value, tuple) else [value])]
    except TypeError:
        raise TypeError(
            f"{what} is {value!r}, and must be an integer or a tuple of up to three.") from None
    if not 1 <= len(sizes) <= 3 or min(sizes) < 0:
        raise ValueError(f"{what} is {value!r}, and must have one to three sizes, none negative.")
    x, y, z = [*sizes, 1, 1][:3]
    return x, y, z


def shared_bytes(shared: Any) -> int:
    if not hasattr(shared, "__index__"):
        raise TypeError(f"shared is {shared!r}, and must be an integer number of bytes.")
    if shared < 0:
        raise ValueError(f"shared is {shared}, and must not be negative.")
    return operator.index(shared)


def stream_handle(stream: Any, own_class: type) -> int:
    """Return the ``CUstream`` of a stream of PyCUDA's *own_class*, or of another library's."""
    if stream is None:
        return 0
    if isinstance(stream, own_class):
        handle = stream.handle  # type: ignore[attr-defined]
    elif hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__  # which began as an attribute
        _, handle = protocol() if callable(protocol) else protocol
    else:
        handle = getattr(stream, "cuda_stream", stream)
    if isinstance(handle, bool) or not hasattr(handle, "__index__") or handle < 0:
        raise TypeError(f"stream is {stream!r}, and must be a pycuda.driver.Stream, an object with "
                        "__cuda_stream__, a PyTorch stream or an integer handle.")
    return operator.index(handle)


class Limits(NamedTuple):
    """What a GPU allows one kernel."""

    grid: Sequence[int]
    block: Sequence[int]
    gpu_threads: int  # in a block
    kernel_threads: int
    registers: int  # that each thread of the kernel uses
    gpu_shared: int
    static_shared: int

    def passed(self, grid: Extents, block: Extents, shared: int) -> str | None:
        """Return which limit a launch passes, if any."""
        threads = math.prod(block)
        if not threads:
            return f"block is {block}, which has no threads."
        if threads > self.gpu_threads:
            return f"a block of {threads} threads passes this GPU's limit of {self.gpu_threads}."
        for what, sizes, limits in [("block", block, self.block), ("grid", grid, self.grid)]:
            for axis, size, limit in zip("xyz", sizes, limits, strict=True):
                if size > limit:
                    return f"the {what}'s {axis} size of {size} passes this GPU's limit of {limit}."
        if threads > self.kernel_threads:
            return (f"a block of {threads} threads passes this kernel's limit of "
                    f"{self.kernel_threads}, which comes from its __launch_bounds__ or from its "
                    f"{self.registers} registers per thread.")
        if shared + self.static_shared > self.gpu_shared:
            return (f"shared={shared} and the kernel's own {self.static_shared} bytes pass this "
                    f"GPU's limit of {self.gpu_shared} bytes of shared memory per block.")
        return None


class Launcher:
    """Launches *function*, which errors call *name*. *driver* is :mod:`pycuda.driver`."""

    def __init__(self, driver: Any, function: Any, name: str, offsets: tuple[int, ...]) -> None:
        self.function = function
        self._driver, self._name, self._offsets = driver, name, offsets
        self._shared_allowed = 0
        self._repeaters: dict[tuple[object, ...], Repeat] = {}

    def launch(self, packed: bytes, grid: Any, block: Any, shared: Any, handle: int,
               cooperative: bool) -> None:
        """Launch into the stream *handle*."""
        try:
            if shared > self._shared_allowed:
                self._allow_shared(shared)
            self.function._launch_with_offsets(
                grid, block, packed, self._offsets, shared, handle, cooperative)
        except (Error, TypeError) as error:
            self._explain(error, grid, block, shared, cooperative)

    def repeater(self, packer: Callable[..., bytes], types: tuple[type, ...],
                 dtypes: tuple[Any, ...]) -> Repeat:
        """Return a function that launches if the arguments have these *types*.

        Each that has one of the *dtypes* must also be a contiguous array of it.
        """
        key = (types, dtypes, self._shared_allowed)
        if key not in self._repeaters:
            self._repeaters[key] = self.function._repeated_call(
                packer, self._offsets, types, dtypes, self._shared_allowed).launch
        return self._repeaters[key]

    def launch_and_copy(self, handlers: Sequence[Any], packed: bytes, grid: Any, block: Any,
                        shared: Any, stream: Any, cooperative: bool) -> None:
        """Launch between the copies of ``In``, ``Out`` and ``InOut``."""
        handle = stream_handle(stream, self._driver.Stream)
        if 0 in extents(grid, "grid"):
            return
        for handler in handlers:
            handler.pre_call(stream)
        if handle and any(isinstance(handler, self._driver.In) for handler in handlers):
            # The copy may still be under way on the default stream, which others need not await.
            self.function._synchronize_stream(0)

        self.launch(packed, grid, block, shared, handle, cooperative)
        outputs = [handler for handler in handlers if hasattr(handler, "post_call")]
        if outputs:
            self.function._synchronize_stream(handle)
        for handler in outputs:
            handler.post_call(stream)

    def max_blocks(self, block: Any, shared: Any) -> int:
        sizes, shared = extents(block, "block"), shared_bytes(shared)
        if self._limits().passed((1, 1, 1), sizes, shared):
            return 0
        self._allow_shared(shared)
        count: int = self.function._max_blocks_per_multiprocessor(math.prod(sizes), shared)
        return count * int(self._driver.Context.get_device().multiprocessor_count)

    def _allow_shared(self, shared: int) -> None:
        """Raise the function's limit to the GPU's, so that no thread lowers it for another."""
        allowed = self.function.max_dynamic_shared_size_bytes
        if shared > allowed:
            limits = self._limits()
            allowed = limits.gpu_shared - limits.static_shared
            self.function.set_attribute(
                self._driver.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, allowed)
        self._shared_allowed = allowed

    def _limits(self) -> Limits:
        device, function = self._driver.Context.get_device(), self.function
        return Limits(
            (device.max_grid_dim_x, device.max_grid_dim_y, device.max_grid_dim_z),
            (device.max_block_dim_x, device.max_block_dim_y, device.max_block_dim_z),
            device.max_threads_per_block, function.max_threads_per_block, function.num_regs,
            max(device.max_shared_memory_per_block, device.max_shared_memory_per_block_optin),
            function.shared_size_bytes)

    def _explain(self, error: Exception, grid: Any, block: Any, shared: Any, cooperative: bool
                 ) -> NoReturn:
        try:
            sizes = extents(grid, "grid"), extents(block, "block"), shared_bytes(shared)
        except (TypeError, ValueError) as mistake:
            raise type(mistake)(f"{self._name}: {mistake}") from None

        reason: str | None = _CONTEXT_ADVICE
        if not any(words in str(error) for words in _WRONG_CONTEXT):
            try:
                reason = self._limit_passed(*sizes, cooperative)
            except Error:  # an earlier kernel's fault has ended the context
                reason = None
        raise type(error)(f"{self._name}: {reason} ({error})" if reason
                          else f"{self._name}: {error}") from None

    def _limit_passed(self, grid: Extents, block: Extents, shared: int, cooperative: bool
                      ) -> str | None:
        reason = self._limits().passed(grid, block, shared)
        if not reason and cooperative and math.prod(grid) > self.max_blocks(block, shared):
            return (f"a cooperative grid of {math.prod(grid)} blocks passes the limit of "
                    f"{self.max_blocks(block, shared)} that max_blocks gives.")
        return reason
