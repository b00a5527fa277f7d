from __future__ import annotations

import pickle

import pytest

from pycuda import _errors


@pytest.mark.parametrize("kind", [_errors.CompileError, _errors.LinkError, _errors.InputError])
def test_survives_pickling(kind):
    error = pickle.loads(pickle.dumps(kind(msg="failed", command_line=["nvcc", "x"], stderr="why")))
    assert type(error) is kind and error.stderr == "why"
    assert str(error) == "failed\n[command: nvcc x]\n[stderr:\nwhy]"


def test_the_driver_has_the_same_classes():
    driver = pytest.importorskip("pycuda.driver", reason="needs a GPU", exc_type=ImportError)
    assert driver.CompileError is _errors.CompileError
    assert issubclass(driver.CompileError, driver.Error)
    assert issubclass(driver.LogicError, _errors.Error)
