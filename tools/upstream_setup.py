"""Runs upstream's ``setup.py`` in the assembled tree, to learn what it would build.

Upstream's file stays the one description of packages, sources and options.
"""
from __future__ import annotations

import contextlib
import importlib
import io
import os
import runpy
import subprocess
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any
from unittest import mock

from tools import BUILD, ROOT, tree


if TYPE_CHECKING:
    from collections.abc import Generator

SOURCE = BUILD / "source"


@contextlib.contextmanager
def _inside(source: Path) -> Generator[tuple[Any, dict[str, Any]]]:
    """Yield upstream's ``aksetup_helper`` and the globals of its ``setup.py``."""
    before = os.getcwd()
    os.chdir(source)
    try:
        with mock.patch.object(sys, "path", [str(source), *sys.path]):
            yield importlib.import_module("aksetup_helper"), runpy.run_path("setup.py")
    finally:
        os.chdir(before)


def _schema(script: dict[str, Any]) -> Any:
    with contextlib.redirect_stdout(io.StringIO()):  # its warning about nvcc comes too early
        schema = script["get_config_schema"]()
    schema.set_conf_dir(str(ROOT))
    root = _find_toolkit()
    if root:
        schema.optdict["CUDA_ROOT"].default = root
    return schema


def _find_toolkit() -> str | None:
    """Return the first folder with ``include/cuda.h``, by the rules that hold at run time."""
    locate = runpy.run_path(str(ROOT / "pycuda" / "_jit" / "toolkit" / "locate.py"))
    # pip takes the environment's own packages off the path of an isolated build.
    python_path = [*sys.path, sysconfig.get_path("platlib")]
    here = SimpleNamespace(environment=os.environ, python_path=python_path)
    roots: list[str] = list(locate["toolkit_roots"](here))
    if nvcc := locate["find_nvcc"]("nvcc", here):  # which may be a wrapper script, so ask it
        done = subprocess.run([nvcc, "--dryrun", "--ptx", "kernel.cu"], capture_output=True,
                              check=False)
        includes = locate["dry_run_settings"](os.fsdecode(done.stdout + done.stderr))
        roots[:0] = [os.path.dirname(os.path.realpath(folder))
                     for folder in locate["quoted_dirs"](includes.get("INCLUDES", ""))]
    return next((root for root in roots if Path(root, "include", "cuda.h").is_file()), None)


def assemble() -> Path:
    tree.mirror(tree.assemble(), SOURCE)
    return SOURCE


def arguments(source: Path) -> dict[str, Any]:
    """Return the arguments of upstream's call to ``setup``, with paths relative to *source*."""
    with _inside(source) as (helper, script):
        config = helper.get_config(_schema(script), warn_about_no_config=False)
        with (mock.patch.object(helper, "get_config", return_value=config),
              mock.patch.object(helper, "setup") as setup,
              contextlib.redirect_stdout(io.StringIO())):
            script["main"]()
    return dict(setup.call_args.kwargs)


def configure() -> None:
    """Run upstream's ``configure.py``, so that it writes ``siteconf.py`` at the top level."""
    with _inside(assemble()) as (helper, script):
        schema = _schema(script)
        with mock.patch.dict(sys.modules, setup=mock.Mock(get_config_schema=lambda: schema)):
            helper.configure_frontend()
