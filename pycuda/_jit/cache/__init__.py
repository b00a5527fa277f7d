"""A store of opaque bytes on disk, its locks, and records of the files that a build read.

It may import ``base``, ``binary`` and ``cxx``, and knows nothing of compilers or of the GPU.
"""
