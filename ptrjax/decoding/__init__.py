"""From scores to paths: greedy, sampled, forced and multi-start through one loop, and beam search."""

from ptrjax.decoding.beam import beam_search
from ptrjax.decoding.loop import Decoded, Step, Stepper, run_loop
from ptrjax.decoding.rollout import Paths, decode, encode, init_params, roll_out, teach
from ptrjax.decoding.search import Best, affordable_starts, best_path
from ptrjax.decoding.summaries import Written, write_summaries
from ptrjax.decoding.walker import Walker
from ptrjax.kernels.noise import rollout_seeds

__all__ = [
    "Best",
    "Decoded",
    "Paths",
    "Step",
    "Stepper",
    "Walker",
    "Written",
    "affordable_starts",
    "beam_search",
    "best_path",
    "decode",
    "encode",
    "init_params",
    "roll_out",
    "rollout_seeds",
    "run_loop",
    "teach",
    "write_summaries",
]
