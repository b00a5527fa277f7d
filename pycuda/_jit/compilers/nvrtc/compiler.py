"""NVRTC as a ``Compiler``. A cache hit imports no other module of this package."""
from __future__ import annotations

import sys
from collections.abc import Callable, Sequence

from pycuda._jit.base import forks
from pycuda._jit.compilers.advice import CUDA_HEADER, HOST_HEADER
from pycuda._jit.compilers.interface import Attempt, Compiled, Compiler, Failure, Job, Mode


_ADVICE = [
    (r'open source file "curand\w*\.h"',
     ("cuRAND's headers come with the extra 'cuda13' or 'cuda12' of this package, or with "
      "'pip install nvidia-curand' (for CUDA 12, nvidia-curand-cu12).")),
    (f'open source file "{HOST_HEADER}"',
     ("NVRTC has no host headers, apart from the common parts of the C and C++ libraries. Use "
      "those of <cuda/std/...>, or pass backend='nvcc'.")),
    (f'open source file "{CUDA_HEADER}"',
     "CUDA's own headers come with the extra 'cuda13' or 'cuda12' of this package."),
    (r"not allowed in JIT mode",
     ("NVRTC compiles no host code, and a kernel cannot call a host library. Mark what kernels use "
      "with __device__, and remove the rest, or pass backend='nvcc'.")),
    (r"(?m)^.*[/\\](thrust[/\\]|cub[/\\](cub\.cuh|device[/\\])).*\(\d+\): (\w+ )?error",
     ("Thrust's algorithms and CUB's device-wide ones hold host code, which NVRTC cannot compile. "
      "Pass backend='nvcc'.")),
    (r'"(u?int\w+_t|U?INT\d+_\w+|(FLT|DBL)_\w+)" is undefined',
     "Include <stdint.h> or <float.h>."),
    (r'"cuda::std::.*" cannot be specialized',
     ("Under NVRTC, the templates of namespace std are those of cuda::std. Specialise them there, "
      "or pass backend='nvcc'.")),
    (r'"__COUNTER__" is undefined', "NVRTC has no __COUNTER__. Pass backend='nvcc'."),
    (r"error: unrecognized token\s+\ufeff",
     "NVRTC cannot read this header's byte order mark. Save the file without one.")]
if sys.platform == "win32":
    _ADVICE.append((r'open source file "[^"]*[^\x00-\x7f]',
                    ("On Windows, NVRTC takes only ASCII in the name inside a header's #include. "
                     "Pass the folder in include_dirs, and rename the file if need be.")))


class Nvrtc(Compiler):
    advice = _ADVICE

    def remedies(self) -> Sequence[Callable[[Attempt, Failure], Attempt]]:
        with forks.postponed:
            from pycuda._jit.compilers.nvrtc.remedies import REMEDIES

        return REMEDIES

    def compile(self, job: Job, mode: Mode) -> Compiled | Failure:
        with forks.postponed:
            from pycuda._jit.compilers.nvrtc import call, child, pch

        with child.placed(job) as in_child:
            prepared = call.Call(self.toolkit, self._settings.environment, job, mode, in_child)
            return pch.try_run(prepared) or prepared.run()
