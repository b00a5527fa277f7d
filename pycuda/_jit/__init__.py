"""The machinery behind :mod:`pycuda.compiler`. None of it is public.

Nothing here imports :mod:`pycuda.driver`, :mod:`pycuda.tools` or :mod:`pycuda.compiler`, so all
of it runs without a GPU. Data goes one way: request, plan, units, image, module.
"""
from __future__ import annotations
