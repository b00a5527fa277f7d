"""The sizes and the stream of a launch."""
from __future__ import annotations

from types import SimpleNamespace

import numpy as np
import pytest

from pycuda._jit.calls.launch import extents
from pycuda._jit.calls.libraries import stream_handle


class OwnStream:
    pass


def test_extents():
    assert extents(np.int64(3), "grid") == (3, 1, 1)
    assert extents((2, 0), "grid") == (2, 0, 1)


@pytest.mark.parametrize(("value", "error"), [
    (2.0, TypeError), ((1, None), TypeError), ((), ValueError), ((1,) * 4, ValueError),
    (-1, ValueError), (np.ones(2, int), TypeError)])
def test_bad_extents(value, error):
    with pytest.raises(error, match="grid is"):
        extents(value, "grid")


@pytest.mark.parametrize("stream", [
    7, np.uintp(7), SimpleNamespace(cuda_stream=7), SimpleNamespace(__cuda_stream__=(0, 7)),
    SimpleNamespace(__cuda_stream__=lambda: (0, 7))])
def test_foreign_stream(stream):
    assert stream_handle(stream, OwnStream) == 7


@pytest.mark.parametrize("stream", ["7", 7.0, True, -1, SimpleNamespace(handle=7)], ids=str)
def test_bad_stream(stream):
    with pytest.raises(TypeError, match="stream is"):
        stream_handle(stream, OwnStream)
