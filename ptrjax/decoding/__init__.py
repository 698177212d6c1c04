"""Decoding turns a network's scores into paths: greedily, by sampling, by beam search, or as the best of many."""

from ptrjax.decoding.beam import beam_search
from ptrjax.decoding.best import Best, best_path
from ptrjax.decoding.loop import Decoded, Step, Stepper, run_loop
from ptrjax.decoding.policy import BoundPolicy, bind, encode, init_params
from ptrjax.decoding.rollout import Paths, decode, follow, roll_out, teach
from ptrjax.decoding.search import Search, run_search
from ptrjax.decoding.summaries import Written, write_summaries
from ptrjax.decoding.walker import Walker
from ptrjax.kernels.noise import rollout_seeds

__all__ = [
    "Best",
    "BoundPolicy",
    "Decoded",
    "Paths",
    "Search",
    "Step",
    "Stepper",
    "Walker",
    "Written",
    "beam_search",
    "best_path",
    "bind",
    "decode",
    "encode",
    "follow",
    "init_params",
    "roll_out",
    "rollout_seeds",
    "run_loop",
    "run_search",
    "teach",
    "write_summaries",
]
