"""The sizes and the stream of a launch, and the limit that a failed one passed."""
from __future__ import annotations

from types import SimpleNamespace

import numpy as np
import pytest

from pycuda._jit.calls.launch import Limits, extents, stream_handle


def test_extents():
    assert extents(np.int64(3), "grid") == (3, 1, 1)
    assert extents((2, 0), "grid") == (2, 0, 1)


@pytest.mark.parametrize(("value", "error"), [
    (2.0, TypeError), ((1, None), TypeError), ((), ValueError), ((1,) * 4, ValueError),
    (-1, ValueError)])
def test_bad_extents(value, error):
    with pytest.raises(error, match="grid is"):
        extents(value, "grid")


@pytest.mark.parametrize("stream", [
    7, np.uintp(7), SimpleNamespace(cuda_stream=7), SimpleNamespace(__cuda_stream__=(0, 7)),
    SimpleNamespace(__cuda_stream__=lambda: (0, 7))])
def test_foreign_stream(stream):
    assert stream_handle(stream, Limits) == 7


@pytest.mark.parametrize("stream", ["7", 7.0, True, -1, SimpleNamespace(handle=7)], ids=str)
def test_bad_stream(stream):
    with pytest.raises(TypeError, match="stream is"):
        stream_handle(stream, Limits)


@pytest.mark.parametrize(("grid", "block", "shared", "words"), [
    ((1, 1, 1), (0, 1, 1), 0, "no threads"),
    ((1, 1, 1), (64, 32, 1), 0, "2048 threads passes this GPU's limit of 1024"),
    ((1, 1, 1), (1, 1, 65), 0, "block's z size of 65"),
    ((1, 65536, 1), (1, 1, 1), 0, "grid's y size of 65536 passes this GPU's limit of 65535"),
    ((1, 1, 1), (513, 1, 1), 0, "kernel's limit of 512"),
    ((1, 1, 1), (1, 1, 1), 901, "limit of 1000 bytes of shared memory")])
def test_limit_is_named(grid, block, shared, words):
    limits = Limits((2**31 - 1, 65535, 65535), (1024, 1024, 64), 1024, 512, 128, 1000, 100)
    assert words in limits.passed(grid, block, shared)
    assert limits.passed((9, 65535, 1), (512, 1, 1), 900) is None
