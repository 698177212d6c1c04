from . import corpus as corpus
from . import decoding as decoding
from . import formats as formats
from . import kernels as kernels
from . import nets as nets
from . import plots as plots
from . import tasks as tasks
from . import testing as testing
from . import training as training
from .api.runs import load as load
from .api.runs import pretrained as pretrained
from .api.scoring import compare as compare
from .api.selftest import check as check
from .api.solving import solve as solve
from .api.summarizing import summarize as summarize
from .api.training import train as train
from .corpus.predictions import score_predictions as score_predictions
from .devices.machine import use_all_cores as use_all_cores
from .formats import Problem as Problem
from .pointing.predictions import Prediction as Prediction
from .pointing.run import Run as Run
from .solver import NoPlan as NoPlan
from .solver import Solution as Solution
from .solver.schedule import Schedule as Schedule
from .summarization.summarizer import Summarizer as Summarizer
from .summarization.summary import Summary as Summary

__version__: str
