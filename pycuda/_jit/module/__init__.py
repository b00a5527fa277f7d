"""Builds a program, loads it into the current context, and finds its kernels and variables.

It may import every package but ``calls``.
"""
