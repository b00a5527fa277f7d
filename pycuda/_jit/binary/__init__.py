"""Reads and checks compiled code: cubins, PTX, fatbins, LTO-IR, objects and archives.

It may import ``base``.
"""
