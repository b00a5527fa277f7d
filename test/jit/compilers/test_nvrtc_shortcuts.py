from __future__ import annotations

import pytest

from pycuda._jit.base.options import Options
from pycuda._jit.compilers import shortcuts
from pycuda._jit.compilers.interface import Job
from pycuda.compiler import compile, list_kernels


@pytest.mark.parametrize(("text", "fits"), [
    ("// a CUDA kernel\n/* with no\ntexture */ int x;", True),
    ("// a CUDA kernel\n#ifdef CUDART_VERSION\n#endif", False),
    ("void f(float *vertex, int context, int isosurf);", True),
    ("float x = tex2D<float>(t, 1, 1);", False),
    ("// a comment\rcudaError_t c;", False),
    ("c << <1, 1 >> > ();", False),
    ('auto a = "/*";\n#ifdef CUDART_VERSION\n#endif // */', False),
    ('auto a = R"(" /*)";\n#ifdef CUDART_VERSION\n#endif // */', False),
    ("char a = '\"', b[] = \"//\"; cudaError_t c;", False)])
def test_only_comments_do_not_count_against_minimal(text, fits):
    job = Job(text, None, Options(), "sm_90", "ptx")
    assert (shortcuts.MINIMAL in shortcuts.for_nvrtc(job, [], (13, 0))) == fits


def test_declaration_that_minimal_lacks(nvrtc):
    image = compile("// CUDA\n__global__ void k(int *x) { *x = ::MINOR_VERSION; }", arch="sm_90",
                    backend="nvrtc")
    assert list(list_kernels(image).values()) == ["k"]


@pytest.mark.parametrize(("flags", "limit"), [([], 10), (["-D_CCCL_META_UNROLL_LIMIT=12"], 12)])
def test_cccl_unrolls_as_with_nvcc_unless_told(nvrtc, tmp_path, flags, limit, recwarn):
    (tmp_path / "check.h").write_text(f'static_assert(_CCCL_META_UNROLL_LIMIT == {limit}, "");')
    assert compile("#include <cuda/std/tuple>\n#include <check.h>", options=flags, arch="sm_90",
                   include_dirs=[tmp_path], backend="nvrtc")
    assert not recwarn
