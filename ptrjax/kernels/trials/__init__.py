"""Trials: before "auto" uses a GPU kernel, it is checked and timed against XLA on the user's own GPU.

`verdicts` decides and caches the result. It has `child` start a separate process, which runs `worker`. `shapes` builds
the test case for a call.
"""
