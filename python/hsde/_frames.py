"""From the user's tables and settings to the library's text, and from its arrays to DataFrames.

A table is handed over as CSV in memory, so that one set of rules reads files and DataFrames.
"""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta, tzinfo
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ._errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]
Table: TypeAlias = pd.DataFrame | pd.Series | ArrayLike | PathLike | Sequence[PathLike]
Settings: TypeAlias = Mapping[str, object]
Span: TypeAlias = float | timedelta
Floats: TypeAlias = NDArray[np.float64]


def toml(value: object) -> str:
    if isinstance(value, np.ndarray | np.generic | pd.Index | pd.Series):
        return toml(value.tolist())
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{toml(str(k))} = {toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple | range):
        return "[" + ", ".join(map(toml, value)) + "]"
    if isinstance(value, int | float):
        return str(value).lower()
    return json.dumps(str(value), ensure_ascii=False)


def overrides(settings: Settings | None) -> list[str]:
    return [f"{key}={toml(value)}" for key, value in (settings or {}).items() if value is not None]


def in_time_units(span: Span | None) -> float | None:
    """Dates are counted in days."""
    if isinstance(span, timedelta | np.timedelta64):
        return float(pd.Timedelta(span) / pd.Timedelta(days=1))
    return span


def as_frame(data: Any, time: ArrayLike | None) -> pd.DataFrame:
    if hasattr(data, "to_pandas"):  # xarray, Polars, Arrow
        data = data.to_pandas()
    if isinstance(data, pd.Series):
        data = data.to_frame("y" if data.name is None else data.name)
    if not isinstance(data, pd.DataFrame):
        values = np.where(getattr(data, "mask", False), np.nan, np.asarray(data, dtype=float))
        if values.ndim not in (1, 2):
            raise InputError(f"The array has the shape {values.shape}. Give [rows, channels].")
        if time is None:
            raise InputError("An array needs its times. Give time=, with one for each row.")
        data = pd.DataFrame(values)
    if isinstance(data.columns, pd.RangeIndex):
        data = data.set_axis([f"y{d + 1}" for d in range(data.shape[1])], axis=1)
    if time is None:
        return data
    if np.shape(time) != (len(data),):
        raise InputError(f"time has the shape {np.shape(time)}, and the data {len(data)} rows.")
    if "time" in data.columns:
        raise InputError('The data have a column "time", and time= is given too. Remove one.')
    return data.set_axis(pd.Index(time, name="time"))


def with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Whole numbers without a name only number the rows, unless there is no room for a time."""
    index = frame.index
    names = list(index.names)
    if index.nlevels == 1 and index.name is None:
        if pd.api.types.is_integer_dtype(index.dtype) and frame.shape[1] > 1:
            return frame
        names = ["time"]
    levels = {
        name or f"level {n}": index.get_level_values(n)
        for n, name in enumerate(names)
        if name not in frame.columns
    }
    return pd.concat([pd.DataFrame(levels), frame.reset_index(drop=True)], axis=1)


def plain_column(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if pd.api.types.is_timedelta64_dtype(column.dtype):
        return column / pd.Timedelta(days=1)
    if pd.api.types.is_bool_dtype(column.dtype):
        return column.astype("Int8")
    return column


@dataclass
class Sources:
    """Gives each table of a call its paths, and keeps the text of those that are no files."""

    texts: dict[str, str] = field(default_factory=dict)
    zone: tzinfo | None = None

    def paths(self, data: Table | None, name: str, time: ArrayLike | None = None) -> list[PathLike]:
        if data is None:
            return []
        if isinstance(data, str | os.PathLike):
            return [data]
        if isinstance(data, list | tuple) and all(isinstance(x, str | os.PathLike) for x in data):
            return list(data)
        frame = with_index_as_columns(as_frame(data, time))
        if frame.empty:
            raise InputError(f"<{name}> has no rows, or no columns.")
        columns = [plain_column(column) for _, column in frame.items()]
        for column in columns:
            self.zone = self.zone or getattr(column.dtype, "tz", None)
        header = [" ".join(map(str, c)) if isinstance(c, tuple) else str(c) for c in frame.columns]
        text = pd.concat(columns, axis=1).to_csv(index=False, header=header)
        self.texts[f"<{name}>"] = text
        return [f"<{name}>"]


def floats(data: bytearray, *shape: int) -> Floats:
    return np.frombuffer(data, np.float64).reshape(shape or -1)


def times(data: bytearray, dated: bool, zone: tzinfo | None) -> pd.Index:
    if not dated:
        return pd.Index(floats(data))
    dates = pd.DatetimeIndex(np.round(floats(data) * 86_400_000).astype("datetime64[ms]"))
    return dates if zone is None else dates.tz_localize("UTC").tz_convert(zone)


def labels(names: list[str]) -> pd.Index:
    """Whole numbers, if all of them are."""
    whole = all(name.removeprefix("-").isdecimal() and str(int(name)) == name for name in names)
    return pd.Index([int(name) for name in names] if whole else names)


def long_table(
    trial: pd.Index, time: pd.Index, key: str, names: pd.Index, values: Mapping[str, bytearray]
) -> pd.DataFrame:
    """A line for each row and name, from `values` [rows, names]."""
    keys = {
        "trial": trial.repeat(len(names)),
        "time": time.repeat(len(names)),
        key: np.tile(names, len(time)),
    }
    return pd.DataFrame(keys | {name: floats(data) for name, data in values.items()})
