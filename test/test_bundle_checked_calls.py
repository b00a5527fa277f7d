"""What ``get_kernel`` asks the compiler comes from a bundle, also for another GPU."""
from __future__ import annotations

import os
import subprocess
import sys


PROGRAM = """
import sys
from pycuda._jit.base.arch import Gpu
from pycuda._jit.cxx.probes import Argument
from pycuda._jit.module.program import Program, build
from pycuda._jit.build.request import make_request

request = make_request(["__device__ float halve(float x) { return x / 2; }", '''
    __device__ float halve(float);
    __global__ void child(float *x) { *x = halve(*x); }
    extern "C" __global__ void parent(float *x, double) { child<<<1, 4>>>(x); }
    template <class T> __global__ void add(T *x, T a) { *x += a; }'''],
    gpu=Gpu(int(sys.argv[1]), (99, 0)), load=True, nvcc=sys.argv[2])
module = build(request)
program = Program(request, module)
print(program.declarations("parent"), program.declarations("add"))
print(program.deduce("add", [Argument("array", "f4"), Argument("scalar", "i8")]).kernel)
print(program.instances(["add<float>"])[0].symbols["add<float>"])
"""


def test_questions_are_recorded(backend, tmp_path):
    def python(*arguments, **variables):
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, text=True,
                                       env=os.environ | variables)

    (tmp_path / "app.py").write_text(PROGRAM, encoding="utf-8")
    expected = python("-m", "pycuda.compiler", "bundle", "app.kernels", "--arch", "sm_80",
                      "app.py", "75", "nvcc")
    assert "double" in expected and "add<float>(float*, float)" in expected
    assert python("app.py", "86", "absent-nvcc", PYCUDA_BUNDLE="app.kernels", PYCUDA_BACKEND=""
                  ) == expected
