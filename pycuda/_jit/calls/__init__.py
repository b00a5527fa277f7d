"""Checked calls: chooses a kernel, checks and packs its arguments, and launches it.

It may import every other package.
"""
