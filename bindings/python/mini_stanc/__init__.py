"""Fits Stan programs in this process, without a C++ compiler.

Each function is a command of `mini-stanc`, and takes that command's options as keywords: `adapt_delta=0.9`
for `--adapt-delta 0.9`.
"""

from ._algorithms import generate_quantities, laplace, optimize, pathfinder, read_fit, sample, variational
from ._call import FitWarning
from ._core import Error, Rejection
from ._model import Functions, Model
from ._workflow import (
    Findings,
    calibrate,
    check,
    compare,
    diagnose,
    evidence,
    explain,
    log_likelihood,
    loo,
    predict,
    report,
    sensitivity,
    simulate,
    summary,
)

__all__ = [
    "Error",
    "Findings",
    "FitWarning",
    "Functions",
    "Model",
    "Rejection",
    "calibrate",
    "check",
    "compare",
    "diagnose",
    "evidence",
    "explain",
    "generate_quantities",
    "laplace",
    "log_likelihood",
    "loo",
    "optimize",
    "pathfinder",
    "predict",
    "read_fit",
    "report",
    "sample",
    "sensitivity",
    "simulate",
    "summary",
    "variational",
]
