"""`python -m comet_eval` is `comet eval`."""

from comet_eval.cli import evaluate

evaluate()
