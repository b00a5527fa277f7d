"""The ``Compiler`` that runs nvcc as a child process.

It may import what ``compilers`` may.
"""
