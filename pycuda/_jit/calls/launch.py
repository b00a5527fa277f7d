"""Launches a kernel whose arguments are packed, and says why a launch failed."""
from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from pycuda._errors import Error
from pycuda._jit.calls import libraries


if TYPE_CHECKING:
    from collections.abc import Sequence

    from pycuda._jit.base.driver import Connection
    from pycuda._jit.calls.arrays import Memory
    from pycuda._jit.calls.plans import Step

Extents = tuple[int, int, int]

_WRONG_CONTEXT = ("invalid resource handle", "invalid device context", "context is destroyed")
CONTEXT_ADVICE = (
    "the kernel, or the stream, does not belong to the current context. PyTorch and CuPy make the "
    "primary context current, so with them, import pycuda.autoprimaryctx in place of "
    "pycuda.autoinit.")


class Options(NamedTuple):
    """The keywords of a call, as they were passed. Only the stream has become a handle."""

    grid: Any
    block: Any
    shared: Any
    stream: int | None
    cooperative: bool
    cluster: Any
    dependent: bool


def extents(value: Any, what: str) -> Extents:
    """Return the three sizes of a grid, block or cluster, which errors call *what*."""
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
    if isinstance(stream, own_class):
        handle = stream.handle  # type: ignore[attr-defined]
    elif hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__  # which began as an attribute
        _, handle = protocol() if callable(protocol) else protocol
    else:
        handle = libraries.stream_handle(stream)
    if isinstance(handle, bool) or not hasattr(handle, "__index__") or handle < 0:
        raise TypeError(f"stream is {stream!r}, and must be a pycuda.driver.Stream, an object with "
                        "__cuda_stream__, a PyTorch or CuPy stream or an integer handle.")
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
    """Launches *function*, which errors call *name*.

    The context of the *connection* has to be current for :meth:`launch` and :meth:`plan`.
    """

    def __init__(self, connection: Connection, function: Any, name: str, offsets: tuple[int, ...]
                 ) -> None:
        self.function = function
        self._connection, self._name = connection, name
        self._driver: Any = connection.driver
        with connection.activated():
            self._native = self._driver._calls.Launcher(function, connection.context, offsets)

    def launch(self, packed: bytes, memories: Sequence[Memory], options: Options) -> None:
        """Launch after the work on the *memories*, and between the copies of their handlers."""
        try:
            grid, _, shared, _ = self._sizes(options)
            if 0 in grid:
                return
            # A handler of an empty array has become a null pointer, and has nothing to copy.
            handlers = [each.source for each in memories if each.address is None]
            for handler in handlers:
                handler.pre_call(None)
            self._allow_shared(shared)
            stream = self._native.launch(
                options, packed, [each.stream for each in memories if each.source is not None])
        except Error as error:
            self._explain(error, options)

        if capsules := [each.capsule for each in memories if each.capsule is not None]:
            self._driver._calls.keep(capsules, stream)  # or their libraries would reuse the memory
        outputs = [handler for handler in handlers if hasattr(handler, "post_call")]
        if outputs:
            self._driver._calls.synchronize(stream)
        for handler in outputs:
            handler.post_call(None)

    def plan(self, arguments: Step) -> Any:
        """Return the C++ object that launches with arguments as the step expects them."""
        return self._driver._calls.Plan(self._native, arguments)

    def max_blocks(self, block: Any, shared: Any, cluster: Any) -> int:
        with self._connection.activated():
            options = Options(1, block, shared, None, False, cluster, False)
            _, block, shared, cluster = self._sizes(options)
            if self._limits().passed((1, 1, 1), block, shared) or (
                    cluster and self._cluster_mistake(cluster, cluster)):
                return 0
            self._allow_shared(shared)
            one_cluster = options._replace(grid=cluster or 1, cluster=cluster)
            return int(self._native.max_blocks(one_cluster))

    def _sizes(self, options: Options) -> tuple[Extents, Extents, int, Extents | None]:
        """Return the grid, the block, the shared memory, and the cluster that would be used."""
        try:
            return (extents(options.grid, "grid"), extents(options.block, "block"),
                    shared_bytes(options.shared), self._native.required_cluster
                    if options.cluster is None else extents(options.cluster, "cluster"))
        except (TypeError, ValueError) as mistake:
            raise type(mistake)(f"{self._name}: {mistake}") from None

    def _allow_shared(self, shared: int) -> None:
        """Raise the function's limit to the GPU's, so that no thread lowers it for another."""
        if shared <= self._native.shared_allowed:
            return
        allowed = self.function.max_dynamic_shared_size_bytes
        if shared > allowed:
            limits = self._limits()
            allowed = limits.gpu_shared - limits.static_shared
            self.function.set_attribute(
                self._driver.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, allowed)
        self._native.shared_allowed = allowed

    def _limits(self) -> Limits:
        device, function = self._driver.Context.get_device(), self.function
        return Limits(
            (device.max_grid_dim_x, device.max_grid_dim_y, device.max_grid_dim_z),
            (device.max_block_dim_x, device.max_block_dim_y, device.max_block_dim_z),
            device.max_threads_per_block, function.max_threads_per_block, function.num_regs,
            max(device.max_shared_memory_per_block, device.max_shared_memory_per_block_optin),
            function.shared_size_bytes)

    def _explain(self, error: Exception, options: Options) -> NoReturn:
        reason: str | None = CONTEXT_ADVICE
        if not any(words in str(error) for words in _WRONG_CONTEXT):
            try:
                reason = self._limit_passed(options)
            except Error:  # an earlier kernel's fault has ended the context
                reason = None
        raise type(error)(f"{self._name}: {reason} ({error})" if reason
                          else f"{self._name}: {error}") from None

    def _limit_passed(self, options: Options) -> str | None:
        grid, block, shared, cluster = self._sizes(options)
        if reason := self._limits().passed(grid, block, shared) or (
                cluster and self._cluster_mistake(cluster, grid)):
            return reason
        resident = self.max_blocks(block, shared, cluster)
        if cluster and not resident:
            return (f"a cluster of {math.prod(cluster)} such blocks does not fit on this GPU. Any "
                    "GPU with clusters takes up to 8 blocks, and some take 16.")
        if options.cooperative and math.prod(grid) > resident:
            return (f"a cooperative grid of {math.prod(grid)} blocks passes the limit of "
                    f"{resident} that max_blocks gives.")
        return None

    def _cluster_mistake(self, cluster: Extents, grid: Extents) -> str | None:
        if not self._native.has_clusters:
            return "a cluster needs compute capability 9.0, and PyCUDA built for CUDA 12 or later."
        if self._native.required_cluster not in (None, cluster):
            return (f"cluster is {cluster}, and the kernel's __cluster_dims__ are "
                    f"{self._native.required_cluster}.")
        if any(not size or blocks % size for blocks, size in zip(grid, cluster, strict=True)):
            return f"the grid {grid} is not a multiple of the cluster {cluster}."
        return None
