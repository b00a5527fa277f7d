"""Modules and kernels in other processes."""
from __future__ import annotations

import copy
import multiprocessing
import pickle

import numpy as np
import pytest

from pycuda.compiler import SourceModule


SOURCE = """
    __device__ int calls = 10;
    template <class T> __global__ void size(T *x) { *x = sizeof(T) + calls++; }"""
ONE = {"grid": 1, "block": 1}

# For the stand-in driver.
START = f"""
    import gc, logging, os, pickle, weakref
    from pathlib import Path
    import numpy as np
    from pycuda import driver, gpuarray
    from pycuda.compiler import SourceModule

    runs = []
    logger = logging.getLogger("pycuda.compiler")
    logger.setLevel(logging.INFO)
    logger.addFilter(lambda record: runs.append(record.getMessage()))

    def launch(kernel, dtype):
        kernel(gpuarray.empty(1, dtype), **{ONE})
        return stand_in.launches()[-1].kernel
"""
SAVE = START + """
    import pycuda.autoinit
    module = SourceModule(Path("size.cu"), backend="nvrtc")
    size = module.get_kernel("size")
    one = size.resolve(gpuarray.empty(1, "f4"))
    Path("saved").write_bytes(pickle.dumps((module, size, one)))
"""


@pytest.fixture
def saved(run_with_stand_in, nvrtc, tmp_path):
    """Another process has pickled a module, a template and an instance of it."""
    (tmp_path / "size.cu").write_text('#include "size.h"')
    (tmp_path / "size.h").write_text(f"#include <stdint.h>\n{SOURCE}")
    run_with_stand_in(SAVE, SECRET="not for the pickle")
    return tmp_path / "saved"


def test_many_tasks_neither_compile_again_nor_leak(saved, run_with_stand_in):
    assert b"not for the pickle" not in saved.read_bytes()
    run_with_stand_in(START + """
    module, size, one = pickle.loads(pickle.dumps(pickle.loads(Path("saved").read_bytes())))
    repr(size), hasattr(module, "absent"), hasattr(size, "absent")
    try:
        module.get_function("size<float>")
    except driver.LogicError as error:
        assert "no current context" in str(error)

    import pycuda.autoinit
    assert launch(one, "f4") == launch(size, "f4") == "_Z4sizeIfEvPT_" and not runs
    assert one.parameters == ("float*",) and size._binder.module is module._loaded

    gc.disable()
    for task in range(20):
        _, size, _ = pickle.loads(Path("saved").read_bytes())
        assert launch(size, "i2") == "_Z4sizeIsEvPT_" and bool(runs) == (task == 0)
        runs.clear()
        loaded = weakref.ref(size._binder.module)
        del size, _
        assert not loaded()
    """, PYCUDA_DISABLE_CACHE="1")


def test_edited_header_never_gives_other_code(saved, run_with_stand_in, tmp_path):
    (tmp_path / "size.h").write_text(SOURCE.replace("++", "--"))
    run_with_stand_in(START + """
    import pycuda.autoinit, pytest
    module, size, one = pickle.loads(Path("saved").read_bytes())
    assert launch(one, "f4") == "_Z4sizeIfEvPT_"
    with pytest.raises(driver.LogicError, match="size.h has changed"):
        module.get_function("size<char>")

    driver.Device.compute_capability = lambda device: (8, 0)
    with pytest.raises(driver.CompileError, match="built again for this GPU.*size.h"):
        pickle.loads(Path("saved").read_bytes())[0].image
    """)


def test_copy_is_built_again_for_another_gpu(saved, run_with_stand_in):
    run_with_stand_in(START + """
    import pycuda.autoinit
    from pycuda._jit.binary.image import identify

    driver.Device.compute_capability = lambda device: (8, 0)
    module, size, one = pickle.loads(Path("saved").read_bytes())
    assert launch(one, "f4") == "_Z4sizeIfEvPT_"
    for image in [module.image, module._loaded.program.instances(["size<float>"])[0].image]:
        assert identify(image, "").arch_names == "sm_80"
    """)


def test_module_is_unloaded_on_any_thread(run_with_stand_in):
    run_with_stand_in("""
    import threading, warnings
    import pycuda.autoinit
    from pycuda import driver

    held = [driver.module_from_buffer(b"any image")]
    with warnings.catch_warnings(record=True) as caught:
        thread = threading.Thread(target=held.clear)
        thread.start()
        thread.join()
    assert not caught, caught[0]
    """)


def result_of(kernel, dtype="i4"):
    from pycuda import gpuarray

    x = gpuarray.to_gpu(np.zeros(1, dtype))
    kernel(x, **ONE)
    return int(x.get()[0])


def test_pickle_has_new_variables_and_a_deep_copy_the_same(gpu, backend):
    module = SourceModule(SOURCE)
    kernel = module.get_kernel("size<int>")
    assert [result_of(kernel), result_of(copy.deepcopy([kernel])[0])] == [14, 15]
    assert copy.deepcopy(module) is module

    other_module, other = pickle.loads(pickle.dumps((module, kernel)))
    assert [result_of(other), result_of(other_module.get_kernel("size"), "i1")] == [14, 12]
    assert result_of(kernel) == 16


def task(kernel, dtype):
    from pycuda import driver

    driver.init()
    context = driver.Device(0).retain_primary_context()
    context.push()
    try:
        return result_of(kernel, dtype)
    finally:
        context.pop()


def test_process_pool(gpu, backend):
    kernel = SourceModule(SOURCE).get_kernel("size")
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        found = pool.starmap(task, [(kernel, dtype) for dtype in ("i2", "f8", "i2")], chunksize=1)
    assert found == [12, 18, 12]


def test_dask_cluster(gpu, nvcc):
    distributed = pytest.importorskip("distributed")
    kernel = SourceModule(SOURCE).get_kernel("size")
    with distributed.Client(n_workers=2, threads_per_worker=2, host="127.0.0.1",
                            dashboard_address=None) as client:
        futures = [client.submit(task, kernel, dtype, pure=False) for dtype in ("i2", "f8")*4]
        assert client.gather(futures) == [12, 18]*4
