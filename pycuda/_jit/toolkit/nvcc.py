"""Finds nvcc, and asks it for its version, its folders and its host compiler."""
from __future__ import annotations

import functools
import os
import re
import shutil
from collections.abc import Sequence

from pycuda._errors import CompilerNotFoundError
from pycuda._jit.base import process
from pycuda._jit.base.arch import Version
from pycuda._jit.base.files import scratch
from pycuda._jit.base.settings import Settings
from pycuda._jit.cache.store import Store
from pycuda._jit.toolkit import describe, locate
from pycuda._jit.toolkit.describe import Description, Toolkit


# What nvcc, the programs that it starts, or a wrapper script around it may read.
_ENVIRONMENT = (
    "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "PTXAS_FLAGS", "CUDAFE_FLAGS",
    "CICC_FLAGS", "NVVM_FLAGS", "OPENCC_FLAGS", "NVLINK_FLAGS", "INCLUDES", "SYSTEM_INCLUDES",
    "CPATH", "CPLUS_INCLUDE_PATH", "INCLUDE", "CL", "GCC_EXEC_PREFIX", "COMPILER_PATH",
    "SOURCE_DATE_EPOCH", *locate.ROOT_VARIABLES)

_NO_HOST_COMPILER = r"Cannot find compiler|Failed to preprocess host compiler properties"
_INCLUDE_DIR = r'(?<!\S)(?:(?:"-I|-I ?"|"?-isystem"? +")([^"]+)"|-I([^"\s]+))'  # quoted, or bare


def find_nvcc(name: str, host_flags: Sequence[str], settings: Settings, store: Store
              ) -> Toolkit | None:
    """Describe the nvcc called *name*, if there is one. *host_flags* choose its host compiler."""
    path = locate.find_nvcc(name, settings)
    if not path:
        return None
    chosen_host = settings.environment.get("NVCC_CCBIN")
    names = [*host_flags[1::2], chosen_host or ("cl" if locate.WINDOWS else "gcc")]
    hosts = [locate.which(host, settings) for host in names]
    # A script may choose the real nvcc by the PATH, and flags in the environment a host compiler.
    by_path = os.path.getsize(path) <= describe.SMALL or settings.nvcc_options().flags
    # The lack of a host compiler lasts only if that is the usual one, which the key watches.
    is_usual = not (any(hosts) or host_flags or chosen_host or by_path)
    compute = functools.partial(_describe, path, host_flags, is_usual, settings)
    key = path, host_flags, hosts, settings.environment.get("PATH") if by_path else None
    return describe.remembered(store, key, compute,
                               [settings.environment.get(name) for name in _ENVIRONMENT])


def host_compiler_advice() -> str:
    if locate.WINDOWS:
        return ("Install the Build Tools for Visual Studio, with C++, and start Python from their "
                "'x64 Native Tools Command Prompt', which puts cl.exe on the PATH.")
    return "Install g++, or name a host compiler with -ccbin or NVCC_CCBIN."


def _describe(path: str, host_flags: Sequence[str], fault_lasts: bool, settings: Settings
              ) -> Description:
    def output(*arguments: str) -> str:
        try:
            with scratch() as folder:
                done = process.run([path, *arguments], folder, settings.environment)
        except OSError as error:
            raise CompilerNotFoundError(f"{path} cannot be run: {error}") from error
        return done.stdout + done.stderr

    dry_run = output("--dryrun", "--ptx", *host_flags, "kernel.cu")
    described = read_dry_run(path, dry_run, output("--list-gpu-arch"), settings)
    if not re.search(_NO_HOST_COMPILER, dry_run):
        return described
    said = " ".join(" ".join(re.findall(r"(?m)^(?!#\$).+", dry_run)).split())
    return described._replace(lasting=fault_lasts, toolkit=described.toolkit._replace(
        version=_version(r"release (\d+)\.(\d+)", output("--version")), host_compiler=None,
        fault=f"has no host compiler ({said})"))


def _version(pattern: str, text: str) -> Version:
    found = re.search(pattern, text)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def read_dry_run(path: str, dry_run: str, archs: str, settings: Settings) -> Description:
    """Read the output of ``nvcc --dryrun`` and ``nvcc --list-gpu-arch``."""
    variables = locate.dry_run_settings(dry_run)
    here = variables.get("_HERE_", os.path.dirname(path))
    top = variables.get("TOP", os.path.dirname(here))
    programs = [here, *filter(None, variables.get("PATH", "").split(os.pathsep))]
    libraries = [*locate.quoted_dirs(variables.get("LIBRARIES", "")), *locate.library_dirs(top)]
    libraries = [folder for folder in dict.fromkeys(libraries) if os.path.isdir(folder)]
    # The command that runs the host compiler's preprocessor.
    preprocess = next((line[3:] for line in dry_run.splitlines() if "_VER_MAJOR__" in line), "")
    host = re.findall(r'^(?:"[^"]*"|\S)*', preprocess)[0].replace('"', "")

    found = Toolkit(
        "nvcc", path, _version(r"VER_MAJOR__=(\d+).*?VER_MINOR__=(\d+)", preprocess),
        archs=tuple(sorted({int(number) for number in re.findall(r"compute_(\d+)", archs)})),
        include_dirs=tuple(map("".join, re.findall(_INCLUDE_DIR, preprocess))),
        library_dirs=tuple(libraries),
        host_compiler=shutil.which(host, path=variables.get("PATH")),
        nvlink=locate.first_file(programs, locate.executable("nvlink")),
        nvvm=_find_nvvm(top, libraries),
        adds_includes=len(re.findall(r" (?:-include|[-/]FI)\b", preprocess)) != 1)
    files = [
        path, os.path.join(here, "nvcc.profile"), found.host_compiler, found.nvlink, found.nvvm,
        *(locate.first_file(programs, locate.executable(name))
          for name in ("nvcc", "cicc", "ptxas")),
        locate.first_file(found.include_dirs, "cuda_runtime_api.h"),
        describe.device_runtime(found, settings)]
    # With no version, the dry run has failed. A compile will report why.
    return Description(found, [file for file in files if file], lasting=found.version != (0, 0))


def _find_nvvm(top: str, library_dirs: Sequence[str]) -> str | None:
    folders = [os.path.join(top, "nvvm", name) for name in ("lib64", "bin", "bin/x64")]
    for name in ("libnvvm.so", "libnvvm.so.4", "nvvm64_40_0.dll"):
        if path := locate.first_file([*folders, *library_dirs], name):
            return path
    return None
