"""What every stage needs: architectures, options, settings, child processes, threads, messages.

It imports no other package of :mod:`pycuda._jit`.
"""
