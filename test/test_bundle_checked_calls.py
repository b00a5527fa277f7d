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


OFFLINE = """
from pycuda.compiler import compile
SOURCE = '''
    struct Cell { char tag; double value; };
    __device__ Cell first[256];  // the size that the stand-in gives any variable
    __global__ void k(Cell *cells) { *first = *cells; cells->tag = __DATE__[0]; }
    __global__ void other(float) {}'''
if __name__ == "__main__":
    compile(SOURCE)
"""


def test_types_are_recorded_without_a_gpu(nvrtc, run_with_stand_in, tmp_path):
    (tmp_path / "app.py").write_text(OFFLINE, encoding="utf-8")
    subprocess.run([sys.executable, "-m", "pycuda.compiler", "bundle", "app.kernels", "--arch",
                    "sm_90", "app.py"], cwd=tmp_path, check=True,
                   env=os.environ | {"PYCUDA_BACKEND": "nvrtc", "CUDA_VISIBLE_DEVICES": ""})
    run_with_stand_in("""
        import pytest, pycuda.autoinit, app
        from pycuda import driver, gpuarray
        from pycuda.compiler import SourceModule

        module = SourceModule(app.SOURCE, nvcc="absent-nvcc")
        cell = module.get_dtype("Cell")
        assert cell.itemsize == 16 and module.get_variable("first").dtype == cell
        assert module.get_kernel("other").parameters == ("float",)
        with pytest.raises(TypeError, match="Cell"):
            module.get_kernel("k")(gpuarray.empty(2, "f8"), grid=1, block=1)
        with pytest.raises(driver.CompileError, match="lacks"):
            module.get_dtype("Unrecorded")
        """, PYCUDA_BUNDLE="app.kernels")
