"""The CUDA version that compiled code needs, and the formats of particular releases."""
from __future__ import annotations

import subprocess

import pytest

from pycuda._jit.binary.image import as_entry, identify
from pycuda._jit.build.context import prepare
from pycuda._jit.build.request import make_request
from pycuda.compiler import compile, list_kernels


KERNEL = "__global__ void k() {}"


@pytest.mark.parametrize(("ptx", "cuda"), [
    ((7, 8), (11, 8)), ((8, 5), (12, 5)), ((8, 7), (12, 8)), ((8, 8), (12, 9)), ((9, 0), (13, 0))])
def test_ptx_version(ptx, cuda):
    code = identify(b".version %d.%d\n.target sm_80\n" % ptx, "the PTX")
    assert code.toolkit == cuda
    assert as_entry(code, code.pieces[0][1]).version == ptx


@pytest.mark.parametrize("arch", ["sm_80", "sm_100", "sm_120", "compute_80"])
def test_code_has_the_version_of_its_compiler(backend, arch):
    toolkit = prepare(make_request("")).compiler.toolkit
    if not toolkit.knows(int(arch.partition("_")[2])) or toolkit.version < (12, 8):
        pytest.skip("needs a newer toolkit")
    assert identify(compile(KERNEL, arch=arch), "the code").toolkit == toolkit.version
    if toolkit.version >= (12, 9):
        ltoir = identify(compile(KERNEL, arch=arch, lto=True), "the LTO-IR")
        assert ltoir.toolkit == (toolkit.version[0], 0)


def test_concatenated_entries(nvcc, run_nvcc):
    if b"--concat" not in subprocess.check_output([nvcc, "--help"]):
        pytest.skip("needs an nvcc that has --concat")
    flags = ["--fatbin", "-rdc=true"]
    for arch in ("80", "90a", "100f", "120"):
        flags += [f"-gencode=arch=compute_{arch},code={kind}_{arch}" for kind in ("sm", "compute")]
    joined = run_nvcc(KERNEL, "joined.fatbin", *flags, "--concat", arch=None).read_bytes()
    for arch in ("sm_80", "sm_89", "sm_120"):
        assert list(list_kernels(compile(joined, arch=arch, link=True))) == ["k()"]
