"""What differs between nvlink and nvJitLink, with each of them in turn."""
from __future__ import annotations

import re
import struct
from pathlib import Path

import pytest

from pycuda._jit.base.options import parse_options
from pycuda._jit.binary import elf
from pycuda._jit.build import select
from pycuda._jit.build.context import prepare
from pycuda._jit.build.request import make_request
from pycuda._jit.linkers.link import may_read_other_files
from pycuda.compiler import LinkError, compile, list_kernels


CALLER = "__device__ int f(int); __global__ void k(int *x) { *x = f(*x); }"
CALLEE = "__device__ int f(int x) { return x + 1; }"
OTHER = "__device__ int g(int x) { return x + 2; }"
NESTED = "__global__ void c() {} __global__ void p() { c<<<1, 1>>>(); }"
ASKS = """__global__ void c();
    __global__ void q(int *x) { c<<<1, 1>>>(); *x = cudaPeekAtLastError(); }"""
CHECKED, UNCHECKED = {"__pycuda__LaunchDeviceV2"}, {"__cudaCDP2LaunchDeviceV2"}


@pytest.fixture(params=["nvlink", "nvJitLink"])
def linker(request, cache_dir, monkeypatch):
    """Allow only this linker, with whichever compiler there is."""
    every = select.linkers

    def only(call, compiler, job, *rest):
        newest = max(code.toolkit for code in job.inputs)
        found = [each for each in every(call, compiler, job, *rest)
                 if each.name == request.param and each.version >= newest and not each.fault]
        return found or pytest.skip(f"needs an {request.param} for these inputs")

    monkeypatch.setattr(select, "linkers", only)


def unit(source, arch="sm_90", **settings):
    return compile(source, arch=arch, relocatable=True, **settings)


def code_of(image, symbol):
    return elf.Elf(image).contents(f".text.{symbol}")


def calls_of(image, kernel):
    """Return the functions that the *kernel* launches with."""
    file = elf.Elf(image)
    names = [symbol.name for symbol in file.symbols()]
    return {names[symbol] for section, _, symbol in file.relocations()
            if file.sections[section].name == f".text.{kernel}"
            and names[symbol].endswith("LaunchDeviceV2")}


def kernels(inputs, arch="sm_90", **settings):
    return set(list_kernels(compile(inputs, arch=arch, link=True, **settings)))


@pytest.mark.parametrize("lto", [False, True])
def test_nested_launch(linker, lto):
    image = compile(NESTED, arch="sm_90", link=True, lto=lto)
    assert set(list_kernels(image)) == {"c()", "p()"} and calls_of(image, "_Z1pv") == CHECKED


@pytest.mark.parametrize("lto", [False, True])
def test_only_a_unit_that_asks_for_errors_goes_unchecked(linker, lto):
    image = compile([NESTED + "// cudaGetLastError()", ASKS], arch="sm_90", lto=lto)
    assert (calls_of(image, "_Z1pv"), calls_of(image, "_Z1qPi")) == (CHECKED, UNCHECKED)


@pytest.mark.parametrize(("name", "flags"), [
    ("p.o", ["-dc"]), ("libp.a", ["--lib", "-rdc=true"]), ("p.o", ["-dc", "-dlto"]),
    ("p.fatbin", ["--fatbin", "-rdc=true"]), ("p.ptx", ["--ptx", "-rdc=true"])])
def test_launch_in_a_compiled_input_is_checked(linker, run_nvcc, name, flags):
    image = compile([OTHER, run_nvcc(NESTED, name, *flags)], arch="sm_90")
    assert calls_of(image, "_Z1pv") == CHECKED


def test_unit_that_asks_shares_floating_point_options(linker):
    larger = "".join(f"__global__ void k{n}(float *x) {{ *x = tanf(*x*{n}); }}" for n in range(40))
    units = [unit(source, lto=True, options=["-fmad=false"]) for source in (NESTED, ASKS)]
    image = compile([*units, larger], arch="sm_90", lto=True)
    assert (calls_of(image, "_Z1pv"), calls_of(image, "_Z1qPi")) == (CHECKED, UNCHECKED)


@pytest.mark.parametrize(("ending", "called"), [
    ("", "pycuLaunchDeviceV2"), ("*x = cudaGetLastError();", "cudaLaunchDeviceV2")])
def test_launch_through_the_interface_of_cuda_11(linker, ending, called):
    source = f"__global__ void c() {{}} __global__ void p(int *x) {{ c<<<1, 1>>>(); {ending} }}"
    image = compile(source, arch="sm_80", link=True, options=["-DCUDA_FORCE_CDP1_IF_SUPPORTED"])
    assert calls_of(image, "_Z1pPi") == {called}


def test_launch_in_a_fatbin_that_is_partly_compressed(linker, run_nvcc):
    packed = run_nvcc(NESTED, "p.fatbin", "--fatbin", "-rdc=true", "-Xfatbin=-compress-all",
                      arch="compute_80").read_bytes()
    plain = unit(NESTED, ["sm_80"], target="fatbin")
    records = plain[16:] + packed[16:]
    both = plain[:8] + struct.pack("<Q", len(records)) + records
    assert calls_of(compile([OTHER, both], arch="sm_90"), "_Z1pv") == CHECKED


@pytest.mark.parametrize("lto", [False, True])
def test_device_runtime_as_an_input(linker, lto):
    context = prepare(make_request(""))
    runtime = Path(select.device_runtime(context.request, context.compiler, context.store))
    assert calls_of(compile([NESTED, runtime], arch="sm_90", lto=lto), "_Z1pv") == CHECKED


@pytest.mark.filterwarnings("error")
def test_checks_draw_no_warning_when_debugging(linker):
    assert kernels(NESTED, options=["-G"]) == {"c()", "p()"}


def test_unit_has_nothing_of_the_checks(backend):
    assert b"__pycuda__" not in unit(NESTED)


@pytest.mark.parametrize("lto", [False, True])
@pytest.mark.parametrize("arch", ["sm_75", "sm_87", "sm_90"])
def test_ptx_input(linker, arch, lto):
    assert kernels([CALLER, unit(CALLEE, "compute_75")], arch, lto=lto) == {"k(int*)"}


def test_jetson_needs_ptx(linker):
    with pytest.raises(LinkError, match="input 2 is for the architecture sm_86"):
        kernels([CALLER, unit(CALLEE, "sm_86")], "sm_87")
    both = unit(CALLEE, ["sm_86", "compute_86"], target="fatbin")
    assert kernels([CALLER, both], "sm_87") == {"k(int*)"}


@pytest.mark.parametrize(("lto", "where"), [
    ((False, False, True, True), "in both input 3 and input 4"),
    ((False, False, False, True), "in both input 3 and input 4"),
    ((False, True, True, True), "more than once among input 2, input 3, input 4")])
def test_duplicate_in_ltoir_names_the_inputs_that_may_define_it(linker, lto, where):
    inputs = [unit(source, lto=each)
              for source, each in zip([CALLER, OTHER, CALLEE, CALLEE], lto, strict=True)]
    with pytest.raises(LinkError, match=rf"f\(int\) is defined {where}"):
        kernels(inputs, lto=True)


MATH = "__device__ float NAME(float a, float b) { return sqrtf(a)/b + a*b + 1/sqrtf(b); }"
USES_MATH = """__device__ float f(float, float), g(float, float);
    __global__ void k(float *x) { x[0] = f(x[0], x[1]); x[2] = g(x[2], x[3]); }"""


@pytest.mark.parametrize("option", ["-fmad=false", "-ftz=true", "-prec-div=false",
                                    "-prec-sqrt=false", "--use_fast_math"])
def test_unit_keeps_its_floating_point_option(linker, option):
    source = MATH.replace("NAME", "f") + "__global__ void k(float *x) { *x = f(x[0], x[1]); }"

    def linked(compiled_with, linked_with):
        alone = unit(source, lto=True, options=compiled_with)
        return code_of(compile(alone, arch="sm_90", link=True, options=linked_with), "_Z1kPf")

    assert linked([option], []) == linked([option], [option]) != linked([], [])
    assert linked([], [option]) == linked([], [])


@pytest.mark.parametrize("target", ["ltoir", "fatbin"])
def test_units_with_different_floating_point_options(linker, target):
    def functions(f_options, g_options):
        f, g = (unit("__noinline__ " + MATH.replace("NAME", name), lto=True, options=options,
                     target=target) for name, options in [("f", f_options), ("g", g_options)])
        image = compile([USES_MATH, f, g], arch="sm_90", lto=True, options=["-ftz=true"])
        return code_of(image, "_Z1fff"), code_of(image, "_Z1gff")

    fused, rounded = functions([], ["-fmad=false"])
    assert fused and rounded and fused != rounded
    assert functions(["-fmad=false"], []) == (rounded, fused)


def test_floating_point_option_of_an_object(linker, run_nvcc):
    source = "__global__ void k(float *x) { x[0] = x[1]*x[2] + x[3]; }"
    objects = [run_nvcc(source, f"{fmad}.o", "-dc", "-dlto", f"-fmad={fmad}")
               for fmad in ("true", "false")]
    fused, rounded = (code_of(compile([OTHER, each], arch="sm_90", lto=True), "_Z1kPf")
                      for each in objects)
    assert fused != rounded


@pytest.mark.parametrize(("arch", "instruction"), [
    ("sm_90a", "wgmma.fence.sync.aligned;"), ("sm_100f", "tcgen05.fence::before_thread_sync;")])
def test_ltoir_keeps_the_suffix_of_its_architecture(linker, arch, instruction):
    callee = CALLEE.replace("return", f'asm volatile("{instruction}"); return')
    assert kernels([CALLER, unit(callee, arch, lto=True)], arch[:-1]) == {"k(int*)"}


def test_ltoir_input_has_the_sources_optimised_with_it(linker):
    image = compile([CALLER, unit(CALLEE + OTHER, lto=True)], arch="sm_90")
    assert code_of(image, "_Z1kPi") and b"_Z1fi" not in image


def test_ltoir_of_a_newer_toolkit(linker):
    callee = unit(CALLEE, lto=True)
    with pytest.raises(LinkError, match=r"(?s)LTO-IR of input 2, which is from a newer.*--upgrade"):
        kernels([CALLER, callee[:5] + b"\x7f" + callee[6:]])


def test_log_names_the_input(linker):
    with pytest.raises(LinkError) as caught:
        kernels([OTHER, CALLER, OTHER.replace("g(", "h(")])
    assert set(re.findall(r"(?s) in '(.*?)'", caught.value.stderr)) == {"input 2"}


def test_library_behind_xnvlink_is_read_each_time(run_nvcc, tmp_path):
    for number in (77001, 77002):
        run_nvcc(f"__device__ int f(int) {{ return {number}; }}", "libf.a", "--lib", "-rdc=true")
        image = compile(CALLER, arch="sm_90", link=True, options=["-Xnvlink", f"-L{tmp_path},-lf"])
        assert struct.pack("<I", number) in image
        (tmp_path / "libf.a").unlink()


@pytest.mark.parametrize(("value", "reads"), [
    ("-v,--suppress-stack-size-warning", False), ("-maxrregcount 32", False), ("-lf", True),
    ("--library=f", True), ("f.o", True), ("-optf,more", True), ("-Xptxas=-optf=more", True)])
def test_options_that_may_name_a_file(value, reads):
    assert may_read_other_files(parse_options(["-Xnvlink", value])) == reads
