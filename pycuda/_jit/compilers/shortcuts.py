"""Options that spare a compiler work and leave the machine code as it is.

Most leave out declarations, and are given only to a source that mentions nothing like them. If
such a compile fails all the same, it is repeated without. ``PYCUDA_NO_SHORTCUTS`` turns all off.
"""
from __future__ import annotations

import re
from collections.abc import Sequence

from pycuda._jit.base.arch import Version
from pycuda._jit.compilers.interface import Job
from pycuda._jit.cxx import lexer


#: The include guards of libstdc++'s special functions and of <utility>, which bring in much of the
#: C++ library. nvcc puts them before every source, and spends a third of a small compile on them.
NO_CXX_LIBRARY = ("-D_GLIBCXX_BITS_SPECFUN_H", "-D_GLIBCXX_UTILITY")

#: The include guards of CUDA's larger sets of intrinsics: a tenth of a small compile with nvcc.
NO_INTRINSICS = tuple(f"-D__{name}_H__" for name in (
    "SM_30_INTRINSICS", "SM_32_INTRINSICS", "SM_60_ATOMIC_FUNCTIONS", "SM_80_RT", "SM_90_RT",
    "DEVICE_DOUBLE_FUNCTIONS", "SURFACE_INDIRECT_FUNCTIONS", "TEXTURE_INDIRECT_FUNCTIONS"))

#: Leaves out NVRTC's declarations of the runtime and of textures: a fifth of a small compile.
MINIMAL = "-minimal"

# How far CCCL's macros unroll its type lists. For NVRTC it chooses 16, which doubles the time of
# a compile with CUB. 10 is its choice for nvcc.
_UNROLL_MACRO = "_CCCL_META_UNROLL_LIMIT"
_UNROLL_AS_FOR_NVCC = f"-D{_UNROLL_MACRO}=10"

# The patterns below say what a source must not mention if it is to go without each of the above.
_HIDDEN_NAMES = r"##|%:|import|embed"
_OTHER_THAN_C_HEADER = (
    r"include(?!\s*<(assert|float|limits|math|stddef|stdint|stdio|stdlib|string)\.h>)")
_TEXTURES = r"(tex|surf)([123]D|Cubemap|ture|ace)|_i?(tex|surf)"
# <=>, typeid and a list in braces give types of the library, and so can find its functions.
_CXX_LIBRARY = (
    r"std\b|__gnu_|_GLIBCXX|__cpp_lib|__STDCPP|<=>|typeid|auto\b[^;(){}]*\{|cudaLaunchKernelEx"
    rf"|{_HIDDEN_NAMES}|{_OTHER_THAN_C_HEADER}")
# Unlike __global__ and the like, an intrinsic's name ends in no underscore.
_INTRINSICS = (
    r"\b__(?!syncthreads\b)\w*[^\W_]\b|atomic|2double|double2\w|\b(dadd|dmul|dsub|fma)\b"
    rf"|{_TEXTURES}|{_HIDDEN_NAMES}|{_OTHER_THAN_C_HEADER}")
_BEYOND_MINIMAL = (
    r"(?<!py)cuda|(?<!__)CUDA|RTC_MINIMAL|<\s*<\s*<"
    rf"|{_TEXTURES}|{_HIDDEN_NAMES}|include(?!\s*<(pycuda-complex\.hpp|math\.h)>)")


def for_nvcc(text: str, definitions: Sequence[str]) -> list[str]:
    """Return nvcc's shortcuts for a *text* whose headers can only be the system's.

    *definitions* are the values of its ``-D`` options.
    """
    code = "\n;".join([lexer.without_comments(text), *definitions])
    options: list[str] = []
    if not re.search(_CXX_LIBRARY, code):
        options += NO_CXX_LIBRARY
    if not re.search(_INTRINSICS, code):
        options += NO_INTRINSICS
    return options


def for_nvrtc(job: Job, options: Sequence[str], version: Version) -> list[str]:
    """Return NVRTC's shortcuts for the *job*, which is compiled with these *options*."""
    code = "\n;".join([lexer.without_comments(job.text), job.epilogue, *options, *job.expressions,
                       *dict(job.headers).values()])
    if version >= (12, 4) and not re.search(_BEYOND_MINIMAL, code):
        return [MINIMAL]
    return [] if _UNROLL_MACRO in code else [_UNROLL_AS_FOR_NVCC]


def were_taken(command: Sequence[str]) -> bool:
    """Whether a compiler's *command* has one of these options."""
    return not {*NO_CXX_LIBRARY, *NO_INTRINSICS, MINIMAL, _UNROLL_AS_FOR_NVCC}.isdisjoint(command)
