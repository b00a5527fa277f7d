"""The machinery behind :mod:`pycuda.compiler`. None of it is public.

Data goes one way: request, plan, units, artifact, and then, on the caller's side, loaded module and
call. A package imports only those before it in this list, and the two in brackets not each other:

    base, binary, cxx, cache, toolkit, [compilers, linkers], build, queries, bundles, module, calls

Nothing here imports :mod:`pycuda.driver` or :mod:`pycuda.compiler`. The driver is passed in where
it is needed, so that everything else runs without a GPU.
"""
