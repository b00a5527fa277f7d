"""One source in, compiled code out: the ``Compiler`` class, and nvcc and NVRTC behind it.

It may import the packages up to ``toolkit``, but not ``linkers``.
"""
