"""Compiled units in, one image out, through nvlink, nvJitLink or the driver.

It may import the packages up to ``toolkit``, but not ``compilers``.
"""
