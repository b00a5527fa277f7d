from __future__ import annotations

import pytest

from pycuda._errors import CompileError
from pycuda._jit.base.arch import Gpu
from pycuda._jit.build.plan import make_plan
from pycuda._jit.build.request import make_request
from pycuda._jit.compilers.nvcc.compiler import Nvcc
from pycuda._jit.toolkit.describe import Toolkit


NVCC = Toolkit("nvcc", "nvcc", (13, 0), (75, 80, 86, 90, 100))


def steps(gpu=None, toolkit=NVCC, **settings):
    made = make_request("", gpu=gpu and Gpu(gpu, (13, 0)), load=bool(gpu), **settings)
    return ", ".join(f"{step.arch} {step.output}" + f" for {step.final}"*step.link
                     for step in make_plan(made, Nvcc(toolkit, made.settings)))


@pytest.mark.parametrize(("settings", "expected"), [
    ({}, "None cubin"),
    ({"arch": "compute_80"}, "compute_80 ptx"),
    ({"arch": "compute_80", "code": "sm_86"}, "compute_80 cubin"),
    ({"arch": "compute_80", "link": True}, "sm_80 cubin for sm_80"),
    ({"arch": "sm_90", "lto": True}, "compute_90 ltoir"),
    ({"arch": "all", "target": "fatbin"}, "all fatbin"),
    ({"arch": ["sm_80", "compute_90"], "target": "fatbin"}, "sm_80 cubin, compute_90 ptx"),
    ({"arch": ["sm_90", "compute_90"], "target": "fatbin", "link": True}, "sm_90 cubin for sm_90"),
    ({"gpu": 90}, "sm_90 cubin"),
    ({"gpu": 86, "arch": "sm_80"}, "sm_80 cubin"),
    ({"gpu": 90, "arch": "sm_80"}, "compute_80 ptx"),
    ({"gpu": 90, "arch": "sm_80", "relocatable": True}, "compute_80 ptx for sm_90"),
    ({"gpu": 90, "arch": "compute_90a", "lto": True}, "compute_90a ltoir for sm_90a"),
    ({"gpu": 90, "arch": ["sm_75", "sm_86", "sm_100"]}, "compute_86 ptx"),
    ({"gpu": 103, "arch": "sm_100f"}, "sm_100f cubin"),
    ({"gpu": 120}, "compute_100 ptx"),
    ({"gpu": 120, "relocatable": True}, "compute_100 ptx for sm_120"),
    ({"gpu": 90, "arch": "compute_80", "toolkit": NVCC._replace(version=(13, 5))},
     "compute_80 ptx for sm_90"),
])
def test_steps(settings, expected, cache_dir):
    assert steps(**settings) == expected


@pytest.mark.parametrize(("settings", "message"), [
    ({"gpu": 70}, "dropped sm_70"), ({"gpu": 100, "arch": "sm_90a"}, "cannot run on this GPU"),
    ({"arch": ["sm_80", "sm_90"]}, "target='fatbin'"), ({"link": True, "target": "ptx"}, "never")])
def test_what_cannot_work(settings, message, cache_dir):
    with pytest.raises(CompileError, match=message):
        steps(**settings)
