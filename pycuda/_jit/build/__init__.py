"""Turns a request into an artifact: plans, compiles, links and packs, each behind the cache.

It may import the packages up to ``linkers``. Nothing here loads code or keeps a GPU handle.
"""
