"""h5py and xarray open the HDF5 results with labelled axes."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray
from harness import NEURAL, hsde, table
from runs import write_deck


def opened(path, group=None):
    return xarray.load_dataset(path, group=group, engine="h5netcdf")


def axes(path, group=None):
    return {name: array.dims for name, array in opened(path, group).data_vars.items()}


@pytest.mark.parametrize("drift", ["neural", "polynomial"])
def test_every_group_of_a_run_opens_with_names_for_its_axes(drift):
    write_deck()
    hsde("fit", "data.csv", ranks=2, settings={"train.steps": 1, "model.drift.kind": drift})
    with h5py.File("data.run/results.h5") as file:
        names = []
        file.visit(names.append)
        groups = [n for n in names if isinstance(file[n], h5py.Group) and "internal" not in n]
        mean = file["posterior/signal_mean"]
        assert [axis.label for axis in mean.dims] == ["time", "channel"]
        assert list(mean.dims[1]["channel"]) == [b"y0", b"y1"]
    found = {
        f"{group}/{name}": dims
        for group in groups
        for name, dims in axes("data.run/results.h5", group).items()
    }
    assert found["data/values"] == ("time", "channel")
    assert found["posterior/latent_sd"] == ("time", "state")
    assert found["model/drift/matrix"] == ("state", "other_state")
    assert found["model/observation/matrix"] == ("channel", "state")
    # An axis that was given no name would end in its number.
    assert not [name for name, dims in found.items() if any(d[-1].isdigit() for d in dims)]


def test_values_are_found_by_name_and_date():
    days = np.arange("2024-02-20", "2024-03-10", dtype="datetime64[D]")
    lines = [f"{day},{np.sin(n)},{np.cos(n)}" for n, day in enumerate(days)]
    Path("data.csv").write_text("\n".join(["date,x,größe", *lines]))
    hsde("fit", "data.csv", settings=NEURAL | {"train.steps": 5})
    hsde("forecast", "data.run", "--horizon", 2, "--step", 1, ranks=2)
    hsde("sample", "data.run", "--paths", 3, ranks=2)

    for file, group, array, rows in [
        ("results.h5", "posterior", "signal_mean", "posterior.csv"),
        ("forecast/forecast.h5", None, "mean", "forecast/forecast.csv"),
    ]:
        line = table(Path("data.run", rows))[-1]
        values = opened(Path("data.run", file), group)[array]
        assert values.sel(time=line["time"], channel="größe").item() == float(line["mean"])
    samples = opened("data.run/sample/samples.h5")
    assert samples.signal.dims == ("path", "time", "channel")
    assert samples.latent.sel(state=2).shape == (3, len(days))


def test_simulated_data_modes_and_fields_have_named_axes():
    hsde("simulate", "lorenz", "--trials", 2, "--out", "lorenz")
    assert axes("lorenz/truth.h5") == {"trial": ("time",), "values": ("time", "channel")}
    assert len(opened("lorenz/truth.h5").channel) == 3

    with h5py.File("flow.h5", "w") as file:
        file["snapshots"] = np.random.default_rng(0).normal(size=(20, 5, 6))
    hsde("pod", "flow.h5", "--modes", 2, ranks=2)
    hsde("fit", "flow.pod/coefficients.csv", "--out", "run", settings=NEURAL | {"train.steps": 1})
    hsde("forecast", "run")
    hsde("decode", "run/forecast/forecast.h5", "--basis", "flow.pod/basis.h5")
    assert axes("flow.pod/basis.h5")["modes"] == ("mode", "axis_1", "axis_2")
    assert axes("run/forecast/fields.h5")["sd"] == ("time", "axis_1", "axis_2")
