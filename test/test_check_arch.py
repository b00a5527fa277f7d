from __future__ import annotations

import warnings

import pytest

from pycuda.compiler import CudaModule


pytest.importorskip("pycuda.driver", reason="needs a GPU", exc_type=ImportError)

from pycuda import driver
from pycuda.tools import mark_cuda_test


@mark_cuda_test
def test_warns_only_above_the_gpu():
    major, minor = driver.Context.get_device().compute_capability()
    for arch, above in [(f"sm_{major}{minor}a", False), (f"sm_{major + 1}0", True),
                        (f"compute_{major + 1}0a", True), ("sm_990f", True), ("native", False)]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            CudaModule()._check_arch(arch)
        assert any("higher than selected GPU" in str(w.message) for w in caught) == above, arch
