"""The program's commands as calls. An argument means what the flag of its name does."""

import io
import json
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date, tzinfo
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from . import _core
from ._calls import Communicator, calling
from ._errors import InputError
from ._frames import (
    Floats,
    PathLike,
    Settings,
    Sources,
    Span,
    Table,
    floats,
    in_time_units,
    labels,
    long_table,
    overrides,
    times,
)
from ._report import Report, draw

if TYPE_CHECKING:
    from .drawing.page import Section

SCORES = ("nelbo", "filter", "forecast", "spectra")
Probes = Mapping[str, tuple[Sequence[int], float]]


def listed(items: object) -> list[str]:
    """Of one item, several or none."""
    if isinstance(items, Iterable) and not isinstance(items, str):
        return [str(item) for item in items]
    return [] if items is None else [str(items)]


def score_parts(skip: Collection[str]) -> _core.ScoreParts:
    if unknown := set(listed(skip)) - set(SCORES):
        raise InputError(f"skip has {', '.join(sorted(unknown))}. Choose among {SCORES}.")
    return _core.ScoreParts(*(name not in listed(skip) for name in SCORES))


def new_data(
    sources: Sources,
    data: Table | None = None,
    settings: Settings | None = None,
    time: ArrayLike | None = None,
    inputs: Table | None = None,
    probes: Probes | None = None,
    basis: PathLike | None = None,
) -> _core.NewData:
    given = _core.NewData()
    given.files = sources.paths(data, "data", time)
    given.input_files = sources.paths(inputs, "inputs")
    given.settings = overrides(settings)
    given.probes = [_core.Probe(name, *probe) for name, probe in (probes or {}).items()]
    given.basis = basis or ""
    given.take(sources.texts)
    return given


def arrays_of(arrays: Mapping[str, _core.Array]) -> dict[str, Floats]:
    return {name: floats(array.values, *array.shape) for name, array in arrays.items()}


def identity(fitted: _core.FittedModel) -> tuple[str, str]:
    return fitted.id(), fitted.summary()


class Model:
    """A fitted model, with its data and their posterior. Get one from `fit` or `load`.

    It never changes. If it was made on a communicator, all of its ranks make each call, and each
    gets the whole result. With `out`, a call also writes the program's files in that folder. Spans
    of time are in the data's units; for dates they are days, or a `timedelta`.
    """

    def __init__(
        self,
        fitted: _core.FittedModel,
        comm: Communicator | None,
        run: PathLike | None,
        zone: tzinfo | None = None,
    ) -> None:
        self._fitted = fitted
        self._comm = comm
        self._run = None if run is None else Path(run).absolute()
        self._zone = zone

    def __repr__(self) -> str:
        return f"<hsde.Model of {', '.join(self.channels)}: {self.summary['model']}>"

    @property
    def channels(self) -> list[str]:
        """The names of what was measured."""
        return self._fitted.channels()

    @property
    def summary(self) -> dict[str, Any]:
        """As summary.json: the `model` in words, its `candidates`, whether it `converged`, ..."""
        return {**json.loads(self._fitted.summary()), "fit": self._fitted.id()}

    @property
    def equations(self) -> str:
        """As equations.txt; empty if the model has none."""
        return self._fitted.equations()

    @property
    def arrays(self) -> dict[str, Floats]:
        """The parameters in your units, by names such as "drift.matrix"."""
        return arrays_of(self._fitted.parameters())

    @property
    def parameters(self) -> pd.DataFrame:
        """As parameters.csv: `name`, `trial`, `estimate`, and a 95% interval from `low` to `high`.

        A model without written equations has a line for each entry of its `arrays`. The interval
        is NaN where none is known.
        """
        with calling(self._comm) as call:
            text = _core.estimates(call.comm, self._fitted)
        if text:
            blank = {"keep_default_na": False, "na_values": ["", "nan"]}
            return pd.read_csv(io.StringIO(text), float_precision="round_trip", **blank)
        errors = arrays_of(self._fitted.standard_errors())
        lines = []
        for name, values in self.arrays.items():
            for at, value in np.ndenumerate(values):
                reach = 1.96 * errors[name][at] if name in errors and errors[name][at] else np.nan
                lines.append((f"{name}{list(at)}", np.nan, value, value - reach, value + reach))
        return pd.DataFrame(lines, columns=["name", "trial", "estimate", "low", "high"])

    def drift(self, x: ArrayLike, inputs: Sequence[float] = ()) -> Floats:
        """The drift at the states `x` [..., K], under `inputs` that default to their means."""
        return floats(self._drift_values(x, inputs).mean, *np.shape(x))

    def drift_sd(self, x: ArrayLike, inputs: Sequence[float] = ()) -> Floats:
        """Its standard deviation, over the draws that forecasts take; NaN if there are none."""
        sd = self._drift_values(x, inputs).sd
        return floats(sd, *np.shape(x)) if sd else np.full(np.shape(x), np.nan)

    def _drift_values(self, x: ArrayLike, inputs: Sequence[float]) -> _core.DriftValues:
        states = np.atleast_1d(np.asarray(x, dtype=float))
        width = 1 if len(self._fitted.state_names()) == 1 else states.shape[-1]
        shape = [states.size // max(width, 1), width]
        return self._fitted.drift(_core.Array(shape, states.ravel().tolist()), list(inputs))

    def posterior(self, latent: bool = False) -> pd.DataFrame:
        """As posterior.csv: the `mean` and `sd` of the noise-free signal; or as latent.csv."""
        with calling(self._comm) as call:
            table = _core.posterior(call.comm, self._fitted)
        trial = labels(self._fitted.trial_ids())[np.frombuffer(table.trial, np.int64)]
        time = times(table.time, table.dated, self._zone)
        if latent:
            values = {"mean": table.state_mean, "sd": table.state_sd}
            return long_table(trial, time, "state", labels(self._fitted.state_names()), values)
        values = {"mean": table.signal_mean, "sd": table.signal_sd}
        return long_table(trial, time, "channel", pd.Index(self.channels), values)

    def forecast(
        self,
        horizon: Span | None = None,
        step: Span | None = None,
        *,
        origin: float | date | str | None = None,
        trials: object = None,
        data: Table | None = None,
        time: ArrayLike | None = None,
        settings: Settings | None = None,
        inputs: Table | None = None,
        probes: Probes | None = None,
        basis: PathLike | None = None,
        paths: int = 1000,
        seed: int = 0,
        fixed_parameters: bool = False,
        out: PathLike | None = None,
    ) -> pd.DataFrame:
        """Continues each trial, or those of new `data`, from its last row or from `origin`.

        As forecast.csv: `trial`, `time`, `channel`, `mean`, and the quantiles `q05`, `q50`, `q95`.
        `inputs` holds the later values of known inputs.
        """
        options = _core.ForecastOptions(
            in_time_units(horizon),
            in_time_units(step),
            None if origin is None else str(origin),
            listed(trials),
            out is not None,
            paths,
            seed,
            fixed_parameters,
        )
        sources = Sources()
        given = new_data(sources, data, settings, time, inputs, probes, basis)
        with calling(self._comm) as call:
            ahead = _core.forecast(call.comm, self._fitted, options, given, call.output(out))
        quantiles = {name: ahead.quantile(n) for n, name in enumerate(("q05", "q50", "q95"))}
        return long_table(
            labels(ahead.trial_ids)[np.frombuffer(ahead.trial, np.int64)],
            times(ahead.time, ahead.dated, sources.zone or self._zone),
            "channel",
            pd.Index(ahead.channels),
            {"mean": ahead.mean} | quantiles,
        )

    def sample(
        self,
        paths: int = 16,
        duration: Span | None = None,
        step: Span | None = None,
        *,
        initial: Sequence[float] = (),
        posterior: bool = False,
        trial: object = None,
        inputs: Table | None = None,
        latent: bool = False,
        seed: int = 0,
        fixed_parameters: bool = False,
        out: PathLike | None = None,
    ) -> pd.DataFrame:
        """Draws paths of the model, or of the `posterior` of one trial.

        The index is `path` and `time`. The columns are the noise-free channels, or the states.
        """
        options = _core.SampleOptions(
            paths,
            in_time_units(duration),
            in_time_units(step),
            list(initial),
            posterior,
            None if trial is None else str(trial),
            seed,
            fixed_parameters,
        )
        given = new_data(Sources(), inputs=inputs)
        with calling(self._comm) as call:
            drawn = _core.sample(call.comm, self._fitted, options, given, call.output(out))
        time = times(drawn.time, drawn.dated, self._zone)
        index = pd.MultiIndex.from_product([range(paths), time], names=["path", "time"])
        columns = labels(self._fitted.state_names()) if latent else drawn.channels
        values = floats(drawn.latent if latent else drawn.signal, len(index), -1)
        return pd.DataFrame(values, index, columns)

    def infer(
        self,
        data: Table,
        settings: Settings | None = None,
        *,
        time: ArrayLike | None = None,
        probes: Probes | None = None,
        basis: PathLike | None = None,
        out: PathLike | None = None,
        resume: bool = False,
        max_time: float | None = None,
        progress: bool = True,
    ) -> "Model":
        """The same model, with new `data` and their `posterior`.

        `probes` maps a column to its place in the field of `basis`, and its noise.
        """
        sources = Sources()
        given = new_data(sources, data, settings, time, None, probes, basis)
        with calling(self._comm) as call:
            run = call.run(out, False, resume, max_time, progress)
            fitted = _core.infer(call.comm, self._fitted, given, run).fitted
        return Model(fitted, self._comm, out, sources.zone or self._zone)

    def evaluate(
        self,
        data: Table | None = None,
        settings: Settings | None = None,
        *,
        time: ArrayLike | None = None,
        truth: Table | None = None,
        origins: object = None,
        leads: int | None = None,
        particles: int | None = None,
        paths: int = 256,
        skip: Collection[str] = (),
        seed: int = 0,
        fixed_parameters: bool = False,
        out: PathLike | None = None,
    ) -> dict[str, Any]:
        """As scores.json: of new `data`, or else the held-out rows, beside simple baselines."""
        sources = Sources()
        options = _core.EvaluateOptions(
            next(iter(sources.paths(truth, "truth", time)), None),
            listed(origins),
            leads,
            particles,
            paths,
            score_parts(skip),
            seed,
            fixed_parameters,
        )
        given = new_data(sources, data, settings, time)
        with calling(self._comm) as call:
            scores = _core.evaluate(call.comm, self._fitted, options, given, call.output(out))
        return {**json.loads(scores.json()), "fit": self._fitted.id()}

    def analyze(
        self, vary: tuple[str, float, float] | None = None, *, out: PathLike | None = None
    ) -> dict[str, Any]:
        """As analysis.json: fixed points and cycles, also as an input goes from a value to one."""
        options = _core.AnalyzeOptions()
        if vary is not None:
            options.vary(*vary)
        with calling(self._comm) as call:
            analysis = _core.analyze(call.comm, self._fitted, options, call.output(out))
        return {**json.loads(analysis.json()), "fit": self._fitted.id()}

    def report(
        self,
        out: PathLike | None = None,
        *,
        trials: object = None,
        channels: object = None,
        skip: Collection[str] = (),
    ) -> Report:
        """Pictures and warnings. `out` defaults to `report` in the model's run, if it has one."""
        options = _core.ReportOptions(listed(trials), listed(channels), score_parts(skip))
        return self._report(options, out, self._run)

    def plot(self, *, trials: object = None, channels: object = None) -> "Section | None":
        """The data, the posterior and a forecast, as a picture that shows in a notebook."""
        options = _core.ReportOptions(listed(trials), listed(channels), score_parts(SCORES))
        run = self._run if self._is_shared() else None
        return self._report(options, run and run / "plot", run).pictures.get("series")

    def _is_shared(self) -> bool:
        return self._comm is not None and self._comm.Get_size() > 1

    def _report(
        self, options: _core.ReportOptions, out: PathLike | None, run: Path | None
    ) -> Report:
        """It is drawn from files: those of `run`, if they are still of this model and its data."""
        report = Report()
        with calling(self._comm) as call, tempfile.TemporaryDirectory() as scratch:
            stored = _core.load(call.comm, run) if run is not None and run.exists() else None
            if run is None or stored is None or identity(stored) != identity(self._fitted):
                if self._is_shared():
                    raise InputError("On several ranks, a report needs a run. Fit with out=.")
                run = Path(scratch, "model")
                _core.save(call.comm, self._fitted, run, False)
                stored = _core.load(call.comm, run)
            folder = out or run / "report"
            _core.report(call.comm, stored, options, folder, partial(draw, report))
        return report

    def save(self, out: PathLike, *, force: bool = False) -> None:
        """Writes a run, which `load` and every command of the program read."""
        with calling(self._comm) as call:
            _core.save(call.comm, self._fitted, out, force)


def options_of(
    sources: Sources,
    data: Table,
    settings: Settings | None,
    time: ArrayLike | None,
    deck: PathLike | None,
) -> _core.Options:
    paths = sources.paths(data, "data", time)
    if not paths:
        raise InputError("There are no data. Give a DataFrame, an array with times, or a path.")
    if deck is not None and Path(deck).suffix.lower() != ".toml":
        raise InputError(f"deck is {deck}. Give a file whose name ends in .toml.")
    options = _core.Options(deck or paths[0], overrides(settings))
    if deck is not None or len(paths) > 1 or sources.texts:
        options.take(paths, sources.texts)
    return options


def fit(
    data: Table,
    settings: Settings | None = None,
    *,
    time: ArrayLike | None = None,
    deck: PathLike | None = None,
    out: PathLike | None = None,
    force: bool = False,
    resume: bool = False,
    max_time: float | None = None,
    progress: bool = True,
    comm: Communicator | None = None,
) -> Model:
    """Learns a model. What `settings` leave open, the data choose.

    Args:
        data: A DataFrame, a Series, an array [rows, channels], or the path of data or of a deck.
            A DataFrame is read as its CSV file would be; an index counts as its first columns.
        settings: Keys of a deck, such as `{"model.memory": 2}`.
        time: Of each row of an array.
        deck: A deck for these data. `settings` win over it.
        out: A folder for the run and its checkpoints. Without it, nothing is written.
        force: Start again, if the folder holds a run.
        resume: Go on from its checkpoint, as after Ctrl-C.
        max_time: Stop before so many seconds, with `summary["status"]` as "stopped".
        progress: Whether to show a bar.
        comm: An mpi4py communicator, whose ranks all make this call with the same data.
    """
    sources = Sources()
    options = options_of(sources, data, settings, time, deck)
    with calling(comm) as call:
        run = call.run(out, force, resume, max_time, progress)
        fitted = _core.fit(call.comm, options, run).fitted
    return Model(fitted, comm, out, sources.zone)


def check(
    data: Table,
    settings: Settings | None = None,
    *,
    time: ArrayLike | None = None,
    deck: PathLike | None = None,
    comm: Communicator | None = None,
) -> str:
    """What `fit` would make of the same arguments: the times, the channels, the trials."""
    options = options_of(Sources(), data, settings, time, deck)
    with calling(comm) as call:
        _core.check(call.comm, options, call.run())
    return call.plan


def load(run: PathLike, *, comm: Communicator | None = None) -> Model:
    """Opens a run's folder, whether Python or the program wrote it."""
    with calling(comm) as call:
        fitted = _core.load(call.comm, run)
    return Model(fitted, comm, Path(run).parent if Path(run).suffix == ".h5" else run)
