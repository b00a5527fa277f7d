"""Spares a compiler the declarations that a source cannot reach, which changes no code."""
from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pycuda._jit import diagnostics, job as jobs


if TYPE_CHECKING:
    from pycuda._errors import CompileError
    from pycuda._jit.job import Job
    from pycuda._jit.target import Version

#: The include guards of libstdc++'s special functions and of <utility>, which bring in much of the
#: C++ library. nvcc puts them before every source, and spends a third of a small compile on them.
NO_CXX_LIBRARY = ("-D_GLIBCXX_BITS_SPECFUN_H", "-D_GLIBCXX_UTILITY")

#: The include guards of CUDA's larger sets of intrinsics: a tenth of a small compile.
NO_INTRINSICS = tuple(f"-D__{name}_H__" for name in (
    "SM_32_INTRINSICS", "SM_60_ATOMIC_FUNCTIONS", "SM_80_RT", "SM_90_RT", "DEVICE_DOUBLE_FUNCTIONS",
    "SURFACE_INDIRECT_FUNCTIONS", "TEXTURE_INDIRECT_FUNCTIONS"))

#: One more of them. In NVRTC, it also guards the declarations of the runtime.
NO_WARP_INTRINSICS = "-D__SM_30_INTRINSICS_H__"

#: CCCL's switch for the 16-bit and smaller floats: a tenth of a compile with CUB.
NO_HALVES = "-DCCCL_DISABLE_FP16_SUPPORT"

# How far CCCL's macros unroll its type lists. For NVRTC it chooses 16, which doubles the time of
# a compile with CUB. This is its choice for nvcc.
_UNROLL, _AS_FOR_NVCC = "_CCCL_META_UNROLL_LIMIT", 10

#: Leaves out NVRTC's declarations of the runtime and of textures: a fifth of a small compile.
MINIMAL = "-minimal"

_C_HEADER = r"(assert|float|limits|math|stddef|stdint|stdio|stdlib|string)\.h>"
_HIDDEN_NAMES = r"##|%:|import|embed"

_BEYOND_MINIMAL = re.compile(r"(?<!py)cuda|(?<!__)CUDA|RTC_MINIMAL|tex|surf|<\s*<\s*<"
                             r"|include(?!\s*<(pycuda-complex\.hpp|math\.h)>)")
# <=>, typeid and a list in braces give types of the library, and so can find its functions.
_CXX_LIBRARY = re.compile(
    r"std\b|__gnu_|_GLIBCXX|__cpp_lib|__STDCPP|<=>|typeid|auto\b[^;(){}]*\{|cudaLaunchKernelEx"
    rf"|{_HIDDEN_NAMES}|include(?!\s*<{_C_HEADER})")
# Unlike __global__ and the like, an intrinsic's name ends in no underscore.
_INTRINSIC = re.compile(
    r"\b__(?!syncthreads\b)\w*[^\W_]\b|atomic|tex|surf|2double|double2\w"
    rf"|\b(dadd|dmul|dsub|fma)\b|{_HIDDEN_NAMES}|include(?!\s*<{_C_HEADER})")
_HALF = re.compile(rf"(?i:half|fp(16|8|6|4)|bf16|bfloat)|\b__h|{_HIDDEN_NAMES}"
                   rf"|include(?!\s*<(cub/|cuda/|thrust/|{_C_HEADER}))")
_COMMENT_OR_LITERAL = rf"""(?s){jobs.COMMENT}|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\])')"""


def _mentions(pattern: re.Pattern[str], text: str, options: list[str]) -> bool:
    """Whether it is in an option, or in the text outside comments."""
    text = jobs.spliced(text)
    # A raw string can hold what looks like a comment.
    if ("//" in text or "/*" in text) and pattern.search(text) and 'R"' not in text:
        text = re.sub(_COMMENT_OR_LITERAL, r"\1 ", text)
    return any(map(pattern.search, [text, *options]))


def for_nvcc(text: str, definitions: list[str]) -> list[str]:
    """Return nvcc's options for a *text* whose headers can only be the system's."""
    spared = [] if _mentions(_CXX_LIBRARY, text, definitions) else [*NO_CXX_LIBRARY]
    if not _mentions(_INTRINSIC, text, definitions):
        spared += [*NO_INTRINSICS, NO_WARP_INTRINSICS]
    return spared


def for_nvrtc(job: Job, text: str, options: list[str], version: Version) -> list[str]:
    """Return what to add to NVRTC's *options*."""
    given = [*options, *job.expressions]
    if any(f"<{library}/" in text for library in ("cub", "cuda", "thrust")):
        # CCCL wants its switch to be the same in all units of a program.
        alone = not (job.options.relocatable or job.headers or job.options.include_dirs())
        return [NO_HALVES] if alone and not _mentions(_HALF, text, given) else []
    if version < (12, 4):
        return []
    minimal = [] if _mentions(_BEYOND_MINIMAL, text, given) else [MINIMAL]
    if _mentions(_INTRINSIC, text, given):
        return minimal
    return [*minimal, *NO_INTRINSICS, NO_WARP_INTRINSICS] if minimal else [*NO_INTRINSICS]


def may_have_caused(error: CompileError) -> bool:
    """Whether the compile was lean, and its front end found fault with more than the linkage."""
    lean = {*NO_CXX_LIBRARY, *NO_INTRINSICS, NO_HALVES, MINIMAL}
    return not lean.isdisjoint(error.command_line or ()) and any(
        '"C" linkage' not in message for message in re.findall(
            r"[\d)]: (?:\w+ )?error(.*)", diagnostics.log_of(error)))


def cccl_options(texts: list[str]) -> list[str]:
    """Return NVRTC's options for CUB, Thrust and libcu++, unless the user's *texts* choose."""
    return [] if any(_UNROLL in text for text in texts) else [f"-D{_UNROLL}={_AS_FOR_NVCC}"]
