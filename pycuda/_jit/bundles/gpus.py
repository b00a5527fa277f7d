"""Which GPUs a record is for, and which record suits the GPU at hand."""
from __future__ import annotations

from collections.abc import Sequence

from pycuda._jit.base.arch import Arch, Gpu, parse_arch
from pycuda._jit.binary.image import identify
from pycuda._jit.build.request import Request


_ANY_DRIVER = (99, 0)


def named_archs(request: Request) -> tuple[str, ...]:
    return () if request.archs == ("native",) else request.archs


def is_restricted(request: Request) -> bool:
    """Whether the call itself says anything about architectures."""
    return bool(named_archs(request) or request.options.code or request.options.has("-gencode"))


def depends_on_gpu(request: Request) -> bool:
    return request.load or not named_archs(request)


def retargeted(request: Request, arch: Arch) -> Request:
    """Return the *request* as it would be made on a GPU of that architecture."""
    gpu = Gpu(arch.number, request.gpu.driver if request.gpu else _ANY_DRIVER)
    request = request._replace(gpu=gpu, archs=named_archs(request), keep=False)
    if is_restricted(request) or not (arch.virtual or arch.suffix):
        return request
    # Loading would finish the PTX for that one GPU.
    return request._replace(archs=(str(arch),), load=request.load and not arch.virtual)


def served_by(request: Request, image: bytes) -> list[str]:
    """Return the architectures that the result of *request* is for, given its *image*, if any.

    There are none if no GPU had a say in it.
    """
    if request.gpu is None:
        return []
    asked = [arch for arch in map(parse_arch, request.archs) if arch]
    pieces = identify(image, "the image").pieces if image else []
    found = [arch.as_virtual() if kind == "ptx" else arch.as_real()
             for kind, arch in pieces if kind in ("cubin", "ptx")]
    if not found and len(asked) == 1 and not request.load:
        found = asked
    # A cubin's header does not always show the suffix.
    suffixes = {arch.number: arch.suffix for arch in asked}
    names = {str(arch._replace(suffix=arch.suffix or suffixes.get(arch.number, "")))
             for arch in found}
    return sorted(names) or [f"sm_{request.gpu.number}"]


def suitability(names: Sequence[str], request: Request) -> tuple[bool, int, bool] | None:
    """Return None if a record for these architectures does not serve, and else how well it does.

    Machine code comes before PTX, and within each the architecture nearest to the GPU.
    """
    if request.gpu is None or not depends_on_gpu(request):
        return None if names else (True, 0, False)
    gpu = request.gpu.number
    return max(((not arch.virtual, arch.number, bool(arch.suffix))
                for arch in map(parse_arch, names) if arch and arch.runs_on(gpu)), default=None)
