from __future__ import annotations

import pytest


driver = pytest.importorskip("pycuda.driver", reason="needs a GPU", exc_type=ImportError)


def test_values_match_the_driver():
    assert int(driver.jit_option.GENERATE_LINE_INFO) == 13
    if driver.get_version() >= (12, 9):
        assert int(driver.jit_target.COMPUTE_120) == 120
        assert int(driver.jit_target.COMPUTE_100F) == 0x20000 + 100
