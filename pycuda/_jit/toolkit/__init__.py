"""Finds and describes the installed CUDA tools, and calls the libraries among them.

It may import ``base``, ``binary``, ``cxx`` and ``cache``.
"""
