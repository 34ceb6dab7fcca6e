"""Learns a stochastic differential equation from noisy, irregular time series.

model = hsde.fit(frame)
model.forecast(horizon=20)
"""

from ._core import version as __version__
from ._errors import Error, FileError, InputError, Notice, NumericalError
from ._model import Model, check, fit, load
from ._report import Report

__all__ = [
    "Error",
    "FileError",
    "InputError",
    "Model",
    "Notice",
    "NumericalError",
    "Report",
    "__version__",
    "check",
    "fit",
    "load",
]
