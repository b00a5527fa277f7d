"""Launches a kernel whose arguments fit, and says why a launch failed."""
from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from pycuda._errors import Error
from pycuda._jit.base.driver import Connection
from pycuda._jit.calls import arrays
from pycuda._jit.calls.arguments import Signature


Extents = tuple[int, int, int]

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
    sizes = [_size(each, what) for each in (value if isinstance(value, tuple) else [value])]
    if not 1 <= len(sizes) <= 3:
        raise ValueError(f"{what} is {value!r}, and must have one to three sizes.")
    x, y, z = [*sizes, 1, 1][:3]
    return x, y, z


def _size(value: Any, what: str) -> int:
    try:
        size = operator.index(value)
    except TypeError:
        raise TypeError(f"{what} is {value!r}, and a size must be an integer. A grid, block or "
                        "cluster may be a tuple of up to three.") from None
    if size < 0:
        raise ValueError(f"{what} is {size}, and must not be negative.")
    return size


class BoundKernel:
    """One kernel, ready to be called: the driver's *function*, and its *signature*.

    The context of the *connection* has to be current for :meth:`launch`.
    """

    def __init__(self, connection: Connection, function: Any, signature: Signature) -> None:
        self.function, self.signature = function, signature
        self._connection, self._driver = connection, connection.driver
        offsets = tuple(field.offset for field in signature.packed.fields)
        with connection.activated():
            self.native = self._driver._calls.Launcher(function, connection.context, offsets)

    def launch(self, arguments: Sequence[Any], options: Options) -> None:
        """Launch after the work on the inspected *arguments*, between their handlers' copies."""
        packed, memories = self.signature.check(arguments), list(arrays.memories(arguments))
        grid, _, shared, _ = self._sizes(options)
        if 0 in grid:
            return
        # A handler of an empty array has become a null pointer, and has nothing to copy.
        handlers = [each.source for each in memories
                    if each.address and isinstance(each.source, self._driver.ArgumentHandler)]
        for handler in handlers:
            handler.pre_call(None)
        try:
            self._allow_shared(shared)
            stream = self.native.launch(
                options, packed, [each.stream for each in memories if each.source is not None])
        except Error as error:
            reason = "the launch failed."
            with contextlib.suppress(Error):  # an earlier kernel's fault has ended the context
                reason = self._why_not(error, options) or reason
            raise type(error)(f"{self.signature.name}: {reason} ({error})") from None

        if capsules := [each.capsule for each in memories if each.capsule is not None]:
            self._driver._calls.keep(capsules, stream)  # or their libraries would reuse the memory
        outputs = [handler for handler in handlers if hasattr(handler, "post_call")]
        if outputs:
            self._driver._calls.synchronize(stream)
        for handler in outputs:
            handler.post_call(None)

    def max_blocks(self, block: Any, shared: Any, cluster: Any) -> int:
        options = Options(1, block, shared, None, False, cluster, False)
        with self._connection.activated():
            grid, block, shared, cluster = self._sizes(options)
            if self._limit_passed(cluster or grid, block, shared, cluster):
                return 0
            self._allow_shared(shared)
            one_cluster = options._replace(grid=cluster or 1, cluster=cluster)
            return int(self.native.max_blocks(one_cluster))

    def _sizes(self, options: Options) -> tuple[Extents, Extents, int, Extents | None]:
        """Return the grid, the block, the shared memory, and the cluster that would be used."""
        name = self.signature.name
        return (extents(options.grid, f"{name}: grid"), extents(options.block, f"{name}: block"),
                _size(options.shared, f"{name}: shared"), self.native.required_cluster
                if options.cluster is None else extents(options.cluster, f"{name}: cluster"))

    def _allow_shared(self, shared: int) -> None:
        """Raise the function's limit to the GPU's, so that no thread lowers it for another."""
        if shared > self.native.shared_allowed:
            if shared > self.function.max_dynamic_shared_size_bytes:
                limit = self._driver.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES
                self.function.set_attribute(limit, self._most_shared())
            self.native.shared_allowed = self.function.max_dynamic_shared_size_bytes

    def _most_shared(self) -> int:
        device = self._driver.Context.get_device()
        most = max(device.max_shared_memory_per_block, device.max_shared_memory_per_block_optin)
        return int(most - self.function.shared_size_bytes)

    def _why_not(self, error: Exception, options: Options) -> str:
        if "invalid resource handle" in str(error):
            return CONTEXT_ADVICE
        grid, block, shared, cluster = self._sizes(options)
        if reason := self._limit_passed(grid, block, shared, cluster):
            return reason
        resident = self.max_blocks(block, shared, cluster)
        if resident >= (math.prod(grid) if options.cooperative else 1):
            return ""
        return (f"the blocks of a cluster or a cooperative grid pass the limit of {resident} that "
                "max_blocks gives. Any GPU with clusters takes 8 blocks in one, and some take 16.")

    def _limit_passed(self, grid: Extents, block: Extents, shared: int, cluster: Extents | None
                      ) -> str:
        """Say which limit a launch passes, if any."""
        device, threads = self._driver.Context.get_device(), self.function.max_threads_per_block
        if not 0 < math.prod(block) <= threads:
            return (f"a block has {math.prod(block)} threads, and needs 1 to {threads}. That limit "
                    "comes from the GPU, or from the kernel's registers or __launch_bounds__.")
        for what, sizes in [("block", block), ("grid", grid)]:
            for axis, size in zip("xyz", sizes, strict=True):
                if size > (limit := getattr(device, f"max_{what}_dim_{axis}")):
                    return f"the {what}'s {axis} size of {size} passes this GPU's limit of {limit}."
        if shared > self._most_shared():
            return (f"shared={shared} passes the limit of {self._most_shared()} bytes that the GPU "
                    "has beside the kernel's static shared memory.")
        if not cluster:
            return ""
        if not self.native.has_clusters:
            return "a cluster needs compute capability 9.0, and PyCUDA built for CUDA 12 or later."
        if (required := self.native.required_cluster) not in (None, cluster):
            return f"cluster is {cluster}, and the kernel's __cluster_dims__ are {required}."
        if any(not size or blocks % size for blocks, size in zip(grid, cluster, strict=True)):
            return f"the grid {grid} is not a multiple of the cluster {cluster}."
        return ""
