"""Runs at the start of a frozen program, in the namespace of its main script."""
from __future__ import annotations


def _pycuda_start() -> None:
    import glob
    import os
    import sys

    # There is no interpreter to run a child process with, so the program stands in.
    flag = "--pycuda-child"
    if sys.argv[1:] == [flag]:
        from pycuda._jit.toolkit.child_main import main

        main()
        sys.exit(0)
    vars(sys)["_pycuda_child_command"] = [sys.executable, flag]

    folder = os.path.join(glob.escape(vars(sys)["_MEIPASS"]), "pycuda", "bundles")
    for path in sorted(glob.glob(os.path.join(folder, "*", "*")), reverse=True):
        from pycuda._jit.bundles.active import use_bundle

        use_bundle(path)


_pycuda_start()
del _pycuda_start
