# src/python/module.cpp. The headers in include/hsde/ explain each name.

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias

_Path: TypeAlias = str | PathLike[str]
_Say: TypeAlias = Callable[[str], object]

version: str

class Runtime: ...

def mpi_has_started() -> bool: ...
def lone_rank() -> int: ...
def environment() -> list[bytes]: ...

class Options:
    def __init__(self, deck_or_data: _Path, overrides: Sequence[str], /) -> None: ...
    def take(self, files: Sequence[_Path], texts: Mapping[str, str], /) -> None: ...

class Progress:
    step: int
    steps: int
    loss: float
    stage: str

class RunOptions:
    def __init__(
        self,
        out: _Path | None,
        force: bool,
        resume: bool,
        max_seconds: float | None,
        plan: _Say,
        notice: _Say,
        progress: Callable[[Progress], None] | None,
        stop_requested: Callable[[], bool],
        /,
    ) -> None: ...

class Output:
    def __init__(self, folder: _Path | None, notice: _Say, /) -> None: ...

class Probe:
    def __init__(self, name: str, position: Sequence[int], noise: float, /) -> None: ...

class NewData:
    files: list[_Path]
    settings: list[str]
    input_files: list[_Path]
    probes: list[Probe]
    basis: _Path
    def take(self, texts: Mapping[str, str], /) -> None: ...

class ScoreParts:
    def __init__(self, nelbo: bool, filter: bool, forecast: bool, spectra: bool, /) -> None: ...

class ForecastOptions:
    def __init__(
        self,
        horizon: float | None,
        step: float | None,
        origin: str | None,
        trials: Sequence[str],
        covariance: bool,
        paths: int,
        seed: int,
        fixed_parameters: bool,
        /,
    ) -> None: ...

class SampleOptions:
    def __init__(
        self,
        paths: int,
        duration: float | None,
        step: float | None,
        initial: Sequence[float],
        posterior: bool,
        trial: str | None,
        seed: int,
        fixed_parameters: bool,
        /,
    ) -> None: ...

class EvaluateOptions:
    def __init__(
        self,
        truth: _Path | None,
        origins: Sequence[str],
        leads: int | None,
        particles: int | None,
        paths: int,
        parts: ScoreParts,
        seed: int,
        fixed_parameters: bool,
        /,
    ) -> None: ...

class AnalyzeOptions:
    def vary(self, input: str, first: float, last: float, /) -> None: ...

class ReportOptions:
    def __init__(
        self, trials: Sequence[str], channels: Sequence[str], parts: ScoreParts, /
    ) -> None: ...

class Array:
    shape: list[int]
    values: bytearray
    def __init__(self, shape: Sequence[int], values: Sequence[float], /) -> None: ...

class DriftValues:
    mean: bytearray
    sd: bytearray

class Forecast:
    channels: list[str]
    trial_ids: list[str]
    dated: bool
    trial: bytearray
    time: bytearray
    mean: bytearray
    def quantile(self, n: int, /) -> bytearray: ...

class SamplePaths:
    channels: list[str]
    dated: bool
    time: bytearray
    latent: bytearray
    signal: bytearray

class PosteriorTable:
    dated: bool
    trial: bytearray
    time: bytearray
    state_mean: bytearray
    state_sd: bytearray
    signal_mean: bytearray
    signal_sd: bytearray

class Scores:
    def json(self) -> str: ...

class Analysis:
    def json(self) -> str: ...

class FittedModel:
    def id(self) -> str: ...
    def summary(self) -> str: ...
    def channels(self) -> list[str]: ...
    def state_names(self) -> list[str]: ...
    def trial_ids(self) -> list[str]: ...
    def parameters(self) -> dict[str, Array]: ...
    def standard_errors(self) -> dict[str, Array]: ...
    def equations(self) -> str: ...
    def drift(self, states: Array, inputs: Sequence[float], /) -> DriftValues: ...

class Fit:
    fitted: FittedModel

def check(comm: int, options: Options, run: RunOptions, /) -> None: ...
def fit(comm: int, options: Options, run: RunOptions, /) -> Fit: ...
def load(comm: int, run: _Path, /) -> FittedModel: ...
def save(comm: int, model: FittedModel, folder: _Path, replace: bool, /) -> None: ...
def infer(comm: int, model: FittedModel, data: NewData, run: RunOptions, /) -> Fit: ...
def posterior(comm: int, model: FittedModel, /) -> PosteriorTable: ...
def estimates(comm: int, model: FittedModel, /) -> str: ...
def forecast(
    comm: int, model: FittedModel, options: ForecastOptions, data: NewData, output: Output, /
) -> Forecast: ...
def sample(
    comm: int, model: FittedModel, options: SampleOptions, data: NewData, output: Output, /
) -> SamplePaths: ...
def evaluate(
    comm: int, model: FittedModel, options: EvaluateOptions, data: NewData, output: Output, /
) -> Scores: ...
def analyze(
    comm: int, model: FittedModel, options: AnalyzeOptions, output: Output, /
) -> Analysis: ...
def report(
    comm: int,
    model: FittedModel,
    options: ReportOptions,
    folder: _Path,
    draw: Callable[[Path, Path], None],
    /,
) -> None: ...
