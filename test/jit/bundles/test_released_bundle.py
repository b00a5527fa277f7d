"""A program that 2026.1+jit.1 recorded, with each kind of query, runs with no compiler."""
from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

import pytest


FOLDER = Path(__file__).parent
PROGRAM = f"""
import sys; sys.path.append({str(FOLDER)!r})
import pycuda.autoinit, format1_calls
values, refusals = format1_calls.run("absent-nvcc")
assert refusals == ["TypeError", "LogicError", "LogicError"], refusals
"""
BUNDLE = {"PYCUDA_BUNDLE": str(FOLDER / "format1_calls.kernels")}


def test_same_kernels_are_launched(run_with_stand_in):
    output = run_with_stand_in(
        PROGRAM + "print(*(launch.kernel for launch in stand_in.launches()))", **BUNDLE)
    assert output.split() == [
        "weigh", "second", "scale", "_Z3addIfEvPdPKT_S1_", "_Z7look_upILi4EEvPdi",
        "_Z7look_upILi3EEvPdi", "_Z5firstILi5EEvPd4Pair", "_Z4pickPdPf", "_Z3mixIdEvPdT_",
        "_ZN4heat4stepILi1EEEvPd", "_ZN4heat4stepILi2EEEvPd"]


def test_record_of_a_symbol_does_not_hide_an_instance(run_with_stand_in, nvrtc):
    """Such a record has no code. It relied on a lookup that the recorded run had made before."""
    assert run_with_stand_in("""
        import pycuda.autoinit
        from pycuda._jit.queries.kinds import Instance
        from pycuda._jit.build.artifact import Artifact
        from pycuda.compiler import SourceModule

        module = SourceModule("template <class T> __global__ void k(T *) {}", backend="nvrtc")
        module._loaded.program.known[Instance("k<uint>")] = Artifact(
            symbols={"k<uint>": "_Z1kIjEvPT_"})
        print(module.get_function("k<uint>")._symbol())""") == "_Z1kIjEvPT_\n"


def test_same_values(gpu):
    if not (7, 5) <= gpu.Context.get_device().compute_capability() < (13, 0):
        pytest.skip("the bundle has no code for this GPU")
    output = subprocess.check_output([sys.executable, "-c", PROGRAM + "print(*values)"],
                                     env=os.environ | BUNDLE, text=True)
    assert [*map(float, output.split())] == [3.5, 0.25, 5, 7, 80, 900, 20, 2, 64, 101, 102]
