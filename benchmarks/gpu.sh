#!/usr/bin/env bash
# Every GPU measurement, from a checkout that need not be installed: bash benchmarks/gpu.sh FOLDER [STAGE...]
# --help lists the stages and options.
PYTHONPATH=$(cd "$(dirname "$0")/.." && pwd)${PYTHONPATH:+:$PYTHONPATH} exec python -m benchmarks.stages "$@"
