"""Lets the user's own GPU decide between a kernel and XLA.

`verdicts` decides and remembers. It starts a `child` process, whose program is `worker`. `shapes` says what is tried.
"""
