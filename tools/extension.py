"""Builds upstream's C++ extensions: in parallel, with kept objects, and without a driver."""
from __future__ import annotations

import hashlib
import os
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import setuptools
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

from tools import BUILD, ToolError, release


if TYPE_CHECKING:
    from collections.abc import Iterable

OBJECTS = BUILD / "objects"

_NO_COMPILER = (
    "building PyCUDA from source needs a C++ compiler, and none works here. Install one (g++ on "
    "Debian and Ubuntu, gcc-c++ on Fedora, cxx-compiler with conda, Microsoft's C++ Build Tools on "
    "Windows), or name it in CXX. A wheel of PyCUDA installs without a compiler.")
_NO_PYTHON_HEADERS = (
    "building PyCUDA from source needs Python's headers, and Python.h cannot be included. Install "
    "them (python3-dev on Debian and Ubuntu, python3-devel on Fedora). A wheel of PyCUDA installs "
    "without them.")


class BuildExtensions(build_ext):
    def build_extensions(self) -> None:
        # These come first, because without a compiler nvcc cannot say where its toolkit is.
        self._require("#include <cstddef>", _NO_COMPILER)
        self._require("#include <Python.h>", _NO_PYTHON_HEADERS)
        super().build_extensions()

    def _require(self, text: str, advice: str) -> None:
        """Stop with *advice* unless *text* compiles as C++."""
        source = Path(self.build_temp, "probe.cpp")
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(f"{text}\n", encoding="utf-8")
        try:
            self.compiler.compile([str(source)], output_dir=self.build_temp)
        except (CCompilerError, ExecError, PlatformError, OSError) as error:
            raise ToolError(f"{advice}\nThe attempt ended with: {error}") from None

    def build_extension(self, ext: Any) -> None:
        import numpy

        toolkit = self._toolkit_headers(ext) if "cuda" in ext.libraries else []
        headers = sorted(path for folder in _folders(ext.sources, "src")
                         for path in folder.rglob("*.hpp"))
        settings = repr((
            release.pinned(), sys.version, sysconfig.get_platform(), numpy.__version__,
            setuptools.__version__, getattr(self.compiler, "compiler_so", None),
            [os.environ.get(name) for name in ("CXX", "CXXFLAGS")],
            ext.define_macros, ext.extra_compile_args, self.debug)).encode()

        def build_object(source: str) -> str:
            own = [] if "bpl-subset" in Path(source).parts else [*headers, *toolkit]
            digest = hashlib.sha256(settings + b"".join(
                path.read_bytes() for path in [Path(source), *own])).hexdigest()[:16]
            kept = OBJECTS / f"{Path(source).stem}-{digest}{self.compiler.obj_extension}"
            if not kept.exists():
                fresh, = self.compiler.compile(
                    [source], output_dir=self.build_temp, macros=ext.define_macros,
                    include_dirs=[*ext.include_dirs, numpy.get_include()],
                    extra_postargs=ext.extra_compile_args, debug=self.debug)
                os.replace(fresh, kept)
            return str(kept)

        OBJECTS.mkdir(parents=True, exist_ok=True)
        largest_first = sorted(_sources(ext), key=os.path.getsize, reverse=True)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            objects = list(pool.map(build_object, largest_first))

        libraries, link_args = self.get_libraries(ext), ext.extra_link_args
        if sys.platform == "linux" and "cuda" in libraries and not (
                self.compiler.find_library_file(ext.library_dirs, "cuda")):
            libraries = [name for name in libraries if name != "cuda"]
            link_args = [*link_args, "-Wl,--no-as-needed", self._driver_stand_in()]
        self.compiler.link_shared_object(
            objects, self.get_ext_fullpath(ext.name), libraries=libraries,
            library_dirs=ext.library_dirs, extra_postargs=link_args,
            export_symbols=[f"PyInit_{ext.name}"], debug=self.debug,
            build_temp=self.build_temp, target_lang="c++")

    def finalize_options(self) -> None:
        super().finalize_options()
        self.force = True  # the objects' names, not their times, say what is up to date

    def _toolkit_headers(self, ext: Any) -> list[Path]:
        found = []
        for name in ("cuda.h", "cudaProfiler.h"):
            paths = [Path(folder, name) for folder in [*ext.include_dirs, "/usr/include"]]
            found.append(next((path for path in paths if path.is_file()), None))
            if not found[-1]:
                raise ToolError(
                    f"no CUDA toolkit was found ({name} is missing). Put nvcc on the PATH, set "
                    "CUDA_HOME, run 'python configure.py --cuda-root=DIR', or first run "
                    "'pip install \"cuda-toolkit[nvcc,cudart,cccl,profiler]\"'. With conda, "
                    "install cuda-nvcc and cuda-profiler-api.")
        return [path for path in found if path]

    def _driver_stand_in(self) -> str:
        """Return an empty library with the driver's soname, which is all that linking needs."""
        folder = Path(self.build_temp)
        folder.mkdir(parents=True, exist_ok=True)
        source, library = folder / "empty.c", str(folder / "libcuda.so")
        source.write_text("typedef int nothing;\n")
        self.compiler.link_shared_object(
            self.compiler.compile([str(source)], output_dir=self.build_temp), library,
            extra_postargs=["-Wl,-soname,libcuda.so.1"])
        return library


def _sources(ext: Any) -> list[str]:
    """Return the sources. Upstream picks Boost's threads for this machine, not for the target."""
    posix = [source for source in ext.sources if Path(source).parent.name == "pthread"]
    if not posix or not sysconfig.get_platform().startswith("win"):
        return list(ext.sources)
    threads = Path(posix[0]).parents[1]
    return [*(source for source in ext.sources if source not in posix),
            *map(str, [*sorted(threads.glob("win32/*.cpp")), threads / "tss_null.cpp"])]


def _folders(sources: Iterable[str], name: str) -> set[Path]:
    """Return the folders called *name* that hold a folder with one of the *sources*."""
    return {Path(source).parents[1] for source in sources if Path(source).parents[1].name == name}
