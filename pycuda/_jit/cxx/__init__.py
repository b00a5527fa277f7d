"""C++ as text: the one scanner of sources, and names as users and demanglers spell them.

It may import ``base`` and ``binary``.
"""
