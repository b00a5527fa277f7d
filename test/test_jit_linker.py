from __future__ import annotations

import pytest

from pycuda._errors import LinkError
from pycuda._jit import linker
from pycuda._jit.code import Code
from pycuda._jit.options import Options
from pycuda._jit.target import Arch


LINKERS = [linker.Linker("driver", (13, 0), (120,), False, None),
           linker.Linker("nvlink", (13, 5), (80, 90), True, None),
           linker.Linker("nvJitLink", (13, 1), (), True, None)]


@pytest.mark.parametrize(("toolkit", "arch", "lto", "expected"), [
    ((13, 0), 120, False, ["driver", "nvJitLink"]),
    ((12, 4), 90, False, ["nvlink", "nvJitLink"]),
    ((13, 0), 120, True, ["nvJitLink"]),
    ((13, 1), 120, False, ["nvJitLink"]),
    ((13, 5), 90, True, ["nvlink"]),
    ((13, 5), 120, False, []),
    ((14, 0), 90, False, [])])
def test_choice(toolkit, arch, lto, expected):
    inputs = Code("cubin", b"", "old.cubin"), Code("cubin", b"", "new.cubin", toolkit=toolkit)
    task, chosen = linker.Task(inputs, Arch(arch), lto, Options()), []
    with pytest.raises(LinkError, match="update the driver") as caught:
        chosen.extend(found.name for found in linker.choose(task, LINKERS))
    assert chosen == expected
    if not expected:
        assert f"driver (CUDA 13.0) is older than new.cubin (CUDA {toolkit[0]}." in caught.value.msg
