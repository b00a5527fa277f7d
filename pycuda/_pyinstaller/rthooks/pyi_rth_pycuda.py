"""Runs at the start of a frozen program, in the namespace of its main script."""
from __future__ import annotations


def _pycuda_start() -> None:
    import glob
    import os
    import sys

    # There is no interpreter to run nvJitLink's child process with, so the program stands in.
    flag = "--pycuda-nvjitlink"
    if sys.argv[1:2] == [flag]:
        import runpy

        del sys.argv[1]
        runpy.run_module("pycuda._jit.toolkit.libnvjitlink", run_name="__main__")
        sys.exit(0)
    vars(sys)["_pycuda_nvjitlink_command"] = [sys.executable, flag]

    folder = os.path.join(glob.escape(vars(sys)["_MEIPASS"]), "pycuda", "bundles")
    for path in sorted(glob.glob(os.path.join(folder, "*", "*")), reverse=True):
        from pycuda._jit.bundles.active import use_bundle

        use_bundle(path)


_pycuda_start()
del _pycuda_start
