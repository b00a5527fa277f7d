"""Random signatures: what is packed lands where the compiled code and C++ itself say."""
from __future__ import annotations

import random
import struct

import pytest

from pycuda._jit.binary.parameters import layouts
from pycuda._jit.calls.arguments import Signature
from pycuda._jit.calls.arrays import Memory
from pycuda._jit.cxx import names
from pycuda._jit.cxx.builtin_types import from_name
from pycuda.compiler import SourceModule, compile, list_kernels


PRELUDE = """
struct Pair { char tag; double weight; };
struct __align__(16) Wide { float x; };
struct Odd { char bytes[7]; };
template <class A, int N> struct Box { A items[N]; };
enum Mode : short { SLOW, FAST };
"""

#: Each type's alignment, a value for it, and the bytes that the kernel should get.
TYPES = {
    "bool": (1, True, b"\1"), "unsigned char": (1, 200, b"\xc8"), "Mode": (2, 1, b"\1\0"),
    "short": (2, -2, struct.pack("h", -2)), "int": (4, 7, struct.pack("i", 7)),
    "unsigned long long": (8, 2**63, struct.pack("Q", 2**63)),
    "float": (4, 3, struct.pack("f", 3)), "double": (8, 0.1, struct.pack("d", 0.1)),
    "const float *__restrict__": (8, Memory(None, 4096), struct.pack("Q", 4096)),
    "Box<int, 2> *": (8, Memory(None, 512), struct.pack("Q", 512)),
    "float2": (8, 1 + 2j, struct.pack("ff", 1, 2)), "double2": (16, 3j, struct.pack("dd", 0, 3)),
    **{name: (alignment, b"r" * size, b"r" * size) for name, alignment, size in [
        ("char3", 1, 3), ("float3", 4, 12), ("float4", 16, 16), ("Pair", 8, 16), ("Wide", 16, 16),
        ("Odd", 1, 7), ("Box<short, 5>", 2, 10)]}}


def layout_by_the_rules(types):
    layout, end = [], 0
    for alignment, _, data in map(TYPES.get, types):
        layout.append((end + -end % alignment, len(data)))
        end = sum(layout[-1])
    return tuple(layout)


@pytest.mark.parametrize(("seed", "settings"), [
    (1, {}), (2, {"target": "ptx"}), (3, {"target": "fatbin"}), (4, {"link": True})], ids=str)
def test_arguments_land_at_the_compiled_offsets(backend, seed, settings):
    chance = random.Random(seed)
    kernels = [chance.choices(list(TYPES), k=chance.randrange(12)) for _ in range(40)]
    source = PRELUDE + "".join(f"__global__ void k{number}({', '.join(types)}) {{}}\n"
                               for number, types in enumerate(kernels))
    image = compile(source, arch="sm_75", no_extern_c=True, **settings)

    found = list_kernels(image)
    assert len(found) == len(kernels)
    for readable, symbol in found.items():
        types = kernels[int(readable[1:readable.index("(")])]
        layout = layouts(image, 75).get(symbol)
        assert layout == layout_by_the_rules(types), readable

        texts = names.parameter_types(readable)
        signature = Signature("k", layout, [
            from_name(text, size) for text, (_, size) in zip(texts, layout, strict=True)])
        packed = signature.check([TYPES[name][1] for name in types])
        assert [packed[offset:offset + size] for offset, size in layout] == [
            TYPES[name][2] for name in types], readable


@pytest.mark.parametrize("target", ["cubin", "ptx"])
def test_large_parameters_and_missing_kernel(backend, target):
    source = "struct Big { int a[5000]; };\n__global__ void big(char, Big, int *) {}"
    if b".version 7" in compile("", arch="sm_75", target="ptx"):
        pytest.skip("needs CUDA 12.1")
    found = layouts(compile(source, arch="sm_75", target=target))
    assert found.get("big") == ((0, 1), (4, 20000), (20008, 8))
    assert found.get("bi") is None


def test_large_alignment_is_known_only_in_machine_code(backend):
    source = "struct __align__(64) Wide { int value; };\n__global__ void wide(char, Wide) {}"
    assert layouts(compile(source, arch="sm_75")).get("wide")[1][1] == 64
    assert layouts(compile(source, arch="sm_75", target="ptx")).get("wide") is None


def test_plain_call_queries_no_layout_that_the_image_shows(gpu):
    """The driver would end the list with an error, which compute-sanitizer reports."""
    module = SourceModule("__global__ void k(int, float4) {}")
    assert module.module._layout_reader("k") == ((0, 4), (16, 16))
    module.module._layout_reader = lambda symbol: ((0, len(symbol)),)
    assert module.get_function("k")._parameter_layout() == ((0, 1),)


def test_other_gpus_cubin_does_not_stand_in_for_compressed_code(run_nvcc):
    image = run_nvcc("""
        #ifndef __CUDA_ARCH__
        #define __CUDA_ARCH__ 1
        #endif
        struct Tile { char cells[__CUDA_ARCH__]; };
        extern "C" __global__ void k(Tile, int) {}""", "k.fatbin", "--fatbin",
        "-gencode=arch=compute_75,code=sm_75", "-gencode=arch=compute_80,code=compute_80",
        arch=None).read_bytes()
    assert layouts(image, 75).get("k") == ((0, 750), (752, 4))
    assert layouts(image, 90).get("k") in (None, ((0, 800), (800, 4)))
