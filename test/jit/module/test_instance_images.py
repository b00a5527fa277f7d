from __future__ import annotations

from pycuda._jit.module.instance_images import Location, _copies


class Addresses:
    """A module in which each symbol is the address of four bytes."""

    def get_global(self, symbol):
        return symbol, 4


def test_one_copy_for_constants_that_are_laid_out_alike():
    instance, first, another = Addresses(), Addresses(), Addresses()

    def pair(to, source, module=first):
        return Location(instance, to), Location(module, source)

    pairs = {"a": pair(0, 100), "unread": pair(4, 104), "b": pair(16, 116), "last": pair(20, 120),
             "c": pair(28, 128), "moved": pair(32, 200), "other": pair(36, 204, another)}
    bank = ["a", "unread", "b", "last", "own", "c", "moved", "other"]
    assert _copies(bank, pairs, {"a", "b", "own", "c", "moved", "other"}) == [
        [0, 100, 20], [28, 128, 4], [32, 200, 4], [36, 204, 4]]


def test_variable_that_the_module_lacks_has_one_address(run_with_stand_in, nvrtc):
    run_with_stand_in("""
    from concurrent.futures import ThreadPoolExecutor
    import pycuda.autoinit
    from pycuda.compiler import SourceModule
    from pycuda._jit.module import instance_images

    bound, load = [], instance_images.load
    instance_images.load = lambda *given: bound.extend(given[3].values()) or load(*given)
    module = SourceModule("template <int> static __device__ int total;"
                          "template <int N> __global__ void add() { total<2> += N; }",
                          backend="nvrtc")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(module.get_function, ["add<1>", "add<2>"]))
    for name in ["total<1 + 1>", "total<2>"]:
        home, symbol = module._loaded.find(name, "variable")  # the stand-in knows every name
        assert bound == [int(home.get_global(symbol)[0])]*2, bound
    """)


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
