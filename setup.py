"""Builds the pinned PyCUDA release with ``patches/`` applied and our own files added."""
from __future__ import annotations

import os
import shutil
import sys
import sysconfig
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist


sys.path.insert(0, str(Path(__file__).resolve().parent))

from tools import ROOT, ToolError, release, upstream_setup
from tools.extension import BuildExtensions


LOCAL_VERSION = "jit.2"


class BuildPython(build_py):
    def run(self) -> None:
        shutil.rmtree(self.build_lib, ignore_errors=True)  # it may hold files that are gone
        super().run()


class SourceDistribution(sdist):
    """Holds the repository and the release's archive, so that it builds offline."""

    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        super().make_release_tree(
            base_dir, [name for name in files if Path(name).parts[0] != "build"])
        archive = Path(base_dir, release.DOWNLOADS.name, f"pycuda-{release.pinned()[0]}.tar.gz")
        archive.parent.mkdir()
        shutil.copyfile(release.tarball(), archive)


def main() -> None:
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        raise ToolError("PyCUDA does not support free-threaded Python, because its C++ extension "
                        "relies on the GIL. Use the ordinary build of this version of Python.")

    source = upstream_setup.assemble()
    arguments = upstream_setup.arguments(source)

    prefix = source.relative_to(ROOT).as_posix()
    for extension in arguments["ext_modules"]:
        extension.sources = [f"{prefix}/{path}" for path in extension.sources]
        extension.include_dirs = [os.path.join(prefix, path) for path in extension.include_dirs]

    arguments.pop("test_requires", None)  # unknown to setuptools
    arguments |= {
        "version": f"{arguments['version']}+{LOCAL_VERSION}",
        "long_description": (ROOT / "README.md").read_text(encoding="utf-8"),
        "long_description_content_type": "text/markdown",
        "license_files": ["LICENSE*", f"{prefix}/LICENSE"],
        "python_requires": ">=3.10",
        "install_requires": [*arguments["install_requires"], "numpy>=1.24"],
        "package_dir": {"pycuda": f"{prefix}/pycuda"},
        # Upstream gets this file installed through its MANIFEST.in.
        "package_data": arguments["package_data"] | {"pycuda.sparse": ["*.pyx"]},
        "cmdclass": {
            "build_ext": BuildExtensions, "build_py": BuildPython, "sdist": SourceDistribution},
    }
    setup(**arguments)


if __name__ == "__main__":
    main()
