from __future__ import annotations

from pycuda._jit.module.instance_images import Variable, _copies


def test_one_copy_for_constants_that_are_laid_out_alike():
    def pair(to, source, module="module"):
        return Variable("instance", "", to, 4), Variable(module, "", source, 4)

    pairs = {"a": pair(0, 100), "unread": pair(4, 104), "b": pair(16, 116), "last": pair(20, 120),
             "c": pair(28, 128), "moved": pair(32, 200), "other": pair(36, 204, "another")}
    bank = ["a", "unread", "b", "last", "own", "c", "moved", "other"]
    assert _copies(bank, pairs, {"a", "b", "own", "c", "moved", "other"}) == [
        [0, 100, 20], [28, 128, 4], [32, 200, 4], [36, 204, 4]]


def test_instance_is_compiled_once_for_all_its_uses(run_with_stand_in, nvrtc):
    run_with_stand_in("""
    import logging
    import pycuda.autoinit
    from pycuda.compiler import SourceModule

    module = SourceModule("template <int N, class T> __global__ void k(T *x) { *x = N; }",
                          backend="nvrtc")
    module.get_functions(["k<1, int>", "k<2, int>"])
    runs, logger = [], logging.getLogger("pycuda.compiler")
    logger.setLevel(logging.INFO)
    logger.addFilter(runs.append)
    found = module.get_kernels(["k<1, int>", "k<2, int>(int*)"])
    assert [each.parameters for each in found] == [("int*",)]*2 and not runs, runs
    """)
