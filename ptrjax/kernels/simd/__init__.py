"""What the CPU kernels share.

An operation's `cpu.py` lays out the work and calls `launch`; its `numba.py` holds the loops. Numba is imported only to
compile them, which happens once on a machine.
"""
