"""Bundles: files that hold what a program got from compilers, so that it can run without them.

``active`` is the way in. ``archive`` is the container, and ``stored`` is what a record
holds. ``keys``, ``headers`` and ``gpus`` decide whether a record fits a call. ``replay``
looks records up, and ``record``, ``spool`` and ``command`` make them.

It may import ``queries``, which it wraps, and what that may.
"""
