"""Translates nvcc's options into NVRTC's."""
from __future__ import annotations

import re

from pycuda._errors import InputError
from pycuda._jit.base.options import Options, split_passed_on
from pycuda._jit.compilers.interface import Target
from pycuda._jit.compilers.source import macros, portable


# These concern host code, nvcc itself or the link, or NVRTC always behaves that way.
_WITHOUT_EFFECT = {
    "-g", "-O", "-m64", "-m", "-ccbin", "-allow-unsupported-compiler", "-t", "-x", "-keep",
    "-cudart", "-cudadevrt", "-Xlinker", "-Xnvlink", "-Xarchive", "-Xfatbin", "-no-compress",
    "-compress-mode", "-extended-lambda", "-expt-extended-lambda", "-Wno-deprecated-gpu-targets"}
_RENAMED = {
    "-res-usage": "-Xptxas=-v",
    "-Wno-deprecated-declarations": "-diag-suppress=1215,1444",
    "-expt-relaxed-constexpr": "-D__CUDACC_RELAXED_CONSTEXPR__"}

# The flags of a host compiler that cannot change device code.
_GCC_HOST_ONLY = r"-(fPI[CE]|fpi[ce]|O\w?|g\d?|W(?!p)[\w=+-]*|w|pthread|fopenmp|m\w+=\S+)"
_MSVC_HOST_ONLY = (
    r"[/-](M[DT]d?|MP\d*|EH[acrs]+-?|O\w+-?|W\w+-?|w([deo1-4]\d+)?|Z[7iI]|G[FLRSwy]-?|RTC\w+|FS|FC"
    r"|nologo|bigobj|utf-8|sdl-?|permissive-?|openmp\S*|(arch|fp|favor|guard|diagnostics):\S+"
    r"|external:W\d|Zc:(__cplusplus|preprocessor|inline|lambda|throwingNew))")

# NVRTC's options for another output, or for files that the cache would not know of.
_UNSUPPORTED = (r"--?(optix-ir|gen-opt-lto|fdevice-syntax-only|(fdevice-)?time(-trace)?"
                r"|(create-|use-)?pch(-\w+)?)(=|$)")
# The same for its front end. No list of headers has what these bring in.
_UNSUPPORTED_IN_FRONT_END = r"-I|--(preinclude|include_dir|sys_include|(create_|use_)?pch)"


def translate(options: Options, output: Target) -> list[str]:
    """Return all but the include path. An option that is not nvcc's is left to NVRTC to judge."""
    translated = [word for name, value in options.flags for word in _translate(name, value)]
    if output == "cubin":
        translated += [f"-Xptxas=-e={entries}" for entries in options.values("-e")]
    if options.relocatable:
        translated.append("-rdc=true")
    if options.lto:
        translated.append("-dlto")
    return translated


def _translate(name: str, value: str | None) -> list[str]:
    if name in _WITHOUT_EFFECT or name in ("-I", "-isystem", "-e"):
        return []
    if re.match(_UNSUPPORTED, name):
        raise InputError(f"the option {name} is not supported with NVRTC. Remove it.")
    if value is None:
        return [_RENAMED.get(name, name)]
    if name in ("-D", "-U"):
        return [name + portable(item) for item in macros(value)]
    if name == "-include":
        return [f"--pre-include={value}"]
    if name == "-Xcudafe":
        for word in split_passed_on(value):
            if re.match(_UNSUPPORTED_IN_FRONT_END, word):
                raise InputError(f"the option -Xcudafe {word} is not supported with NVRTC. Name "
                                 "headers with -include, and their folders with -I.")
    if name in ("-Xptxas", "-Xcudafe"):
        return [f"{name}={word}" for word in split_passed_on(value)]
    if name == "-Werror" and value == "all-warnings":  # which NVRTC 13.0 lacks
        return ["-Xcudafe=--promote_warnings", "-Xptxas=--warning-as-error"]
    if name == "-Xcompiler":
        for word in split_passed_on(value):
            if not re.fullmatch(f"{_GCC_HOST_ONLY}|{_MSVC_HOST_ONLY}", word):
                raise _refusal(f"-Xcompiler {word}")
        return []
    return [f"{name}={value}"]


def raise_if_refused(log: str) -> None:
    """Raise :exc:`InputError` if NVRTC's *log* says that it does not know an option."""
    if refused := re.search(r"^nvrtc: error: unrecognized option (.*) found", log, re.MULTILINE):
        raise _refusal(refused[1])


def _refusal(option: str) -> InputError:
    return InputError(
        f"NVRTC has nothing like the option {option}. Remove it, or pass backend='nvcc'.")
