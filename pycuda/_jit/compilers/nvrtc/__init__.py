"""The ``Compiler`` that calls NVRTC in this process, and what makes it behave like nvcc.

It may import what ``compilers`` may.
"""
