"""What can be asked about a request: its image, an instance, a symbol, a signature, a deduction.

``kinds`` has the queries, and ``run`` is the one way to their results. It may import ``build``, and
what that may.
"""
