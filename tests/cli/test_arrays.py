"""Series and snapshots in netCDF, MATLAB, NumPy and HDF5 files, as their libraries write them."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from harness import error_of, hsde, table
from runs import datasets
from scipy.io import savemat

RANDOM = np.random.default_rng(0)
TIME = np.cumsum(RANDOM.uniform(0.5, 1, 12))
VALUES = RANDOM.normal(size=(12, 3))
FIELDS = RANDOM.normal(size=(12, 3, 4, 5))
DAYS = np.datetime64("2020-01-01") + np.arange(12).astype("timedelta64[D]")
BRIEF = {"model.drift.kind": "neural", "train.steps": 1}


def stored(path, settings=None, ranks=1):
    """The data that a fit of the file keeps."""
    hsde("fit", path, "--out", "run", "--force", settings=BRIEF | (settings or {}), ranks=ranks)
    found = datasets("run/results.h5")
    data = {name[5:]: value for name, value in found.items() if name.startswith("data/")}
    return data | {"channel": [name.decode() for name in data["channel"]]}


def refusal(path, settings=None, ranks=1):
    result = hsde("check", path, settings=settings or {}, ranks=ranks, expect=2)
    assert "HDF5-DIAG" not in result.stderr
    return error_of(result)


def save_mat_73(path, **arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in arrays.items():
            file[name] = np.atleast_2d(values).T
            file[name].attrs["MATLAB_class"] = np.array("double", "S7")
    with Path(path).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


SAVE_MAT = {
    "6": lambda path, **arrays: savemat(path, arrays),
    "7": lambda path, **arrays: savemat(path, arrays, do_compression=True),
    "7.3": save_mat_73,
}


@pytest.mark.parametrize("engine", ["h5netcdf", "scipy"])
def test_netcdf_series_are_unpacked_masked_and_dated(engine):
    level = VALUES[:, 0].copy()
    level[4] = np.nan
    variables = {"level": ("time", level), "wind": (("site", "time"), VALUES[:, 1:].T)}
    packing = {"dtype": "i2", "scale_factor": 1e-3, "add_offset": 1.0, "_FillValue": -32767}
    encoding = {"level": packing, "time": {"units": "hours since 1900-01-01 06:00"}}
    xr.Dataset(variables, {"time": DAYS}).to_netcdf("a.nc", engine=engine, encoding=encoding)
    data = stored("a.nc", ranks=2)
    assert (data["channel"], data["dated"]) == (["level", "wind_1", "wind_2"], 1)
    np.testing.assert_array_equal(data["time"], DAYS.astype(float))
    np.testing.assert_allclose(data["values"], np.c_[level, VALUES[:, 1:]], atol=1e-3)


def test_a_netcdf_dimension_is_no_time_and_an_old_origin_is_julian():
    series = xr.Dataset({"values": (("time", "channel"), VALUES)})
    series.to_netcdf("a.nc", engine="h5netcdf")
    assert "data.time_step" in refusal("a.nc")
    hours = ("time", 17067072 + 24.0 * np.arange(12), {"units": "hours since 1-1-1 00:00:0.0"})
    series.assign_coords(time=hours, channel=["a", "b", "c"]).to_netcdf("a.nc", engine="h5netcdf")
    data = stored("a.nc")
    assert data["channel"] == ["a", "b", "c"]
    assert data["time"][0] == np.datetime64("1948-01-01").astype(float)


@pytest.mark.parametrize("version", SAVE_MAT)
def test_matlab_series_and_snapshots(version):
    SAVE_MAT[version]("a.mat", rate=2.0, t=TIME, y=VALUES.T)
    data = stored("a.mat", ranks=2)
    assert data["channel"] == ["y_1", "y_2", "y_3"]
    np.testing.assert_array_equal(np.c_[data["time"], data["values"]], np.c_[TIME, VALUES])
    SAVE_MAT[version]("b.mat", u=np.moveaxis(FIELDS, 0, -1))
    assert_decomposed("b.mat", FIELDS, ranks=3)
    Path("cut.mat").write_bytes(Path("a.mat").read_bytes()[:-100])
    assert "cut.mat" in error_of(hsde("check", "cut.mat", expect=2))


def test_numpy_series_trials_and_snapshots():
    np.save("a.npy", np.asfortranarray(np.c_[TIME, VALUES].astype(">f8")))
    data = stored("a.npy", ranks=2)
    np.testing.assert_array_equal(np.c_[data["time"], data["values"]], np.c_[TIME, VALUES])
    counts = RANDOM.integers(200, 256, (3, 5, 2), np.uint8)
    np.save("b.npy", counts)
    data = stored("b.npy", {"data.time_step": 2}, ranks=2)
    np.testing.assert_array_equal(data["values"], counts.reshape(15, 2))
    np.testing.assert_array_equal(data["time"], [0, 2, 4, 6, 8] * 3)
    np.save("c.npy", FIELDS.astype(np.float32))
    assert_decomposed("c.npy", FIELDS.astype(np.float32), ranks=2)

    Path("cut.npy").write_bytes(Path("a.npy").read_bytes()[:-8])
    np.save("complex.npy", VALUES * 1j)
    np.save("bare.npy", VALUES)
    for name, cause in [("cut", "cut short"), ("complex", "real"), ("bare", "data.time_step")]:
        assert cause in refusal(f"{name}.npy")


def assert_decomposed(path, fields, *flags, ranks=1):
    hsde("pod", path, "--modes", 3, "--out", "pod", *flags, ranks=ranks)
    basis = datasets("pod/basis.h5")
    mean = fields.mean(axis=0, dtype=float)
    np.testing.assert_allclose(basis["mean"], mean, atol=1e-12)
    centered = np.nan_to_num(fields - mean).reshape(len(fields), -1)
    np.testing.assert_allclose(basis["singular_values"], np.linalg.svd(centered)[1][:3], 1e-9)


def test_pod_masks_filled_cells_through_to_decoded_fields():
    fields = FIELDS.copy()
    fields[:, 1, 2] = fields[5, 0, 0, 0] = np.nan
    axes = ("time", "z", "y", "x")
    xr.Dataset({"u": (axes, fields), "v": (axes, FIELDS)}, {"time": DAYS}).to_netcdf(
        "sea.nc", engine="h5netcdf", encoding={"u": {"_FillValue": 1e20}}
    )
    assert "--variable" in error_of(hsde("pod", "sea.nc", "--modes", 3, expect=2))
    assert_decomposed("sea.nc", fields, "--variable", "u", ranks=2)
    assert table("pod/coefficients.csv")[1]["time"] == "2020-01-02"
    hsde("fit", "pod/coefficients.csv", "--out", "run", settings=BRIEF)
    hsde("forecast", "run", "--horizon", 1)
    hsde("decode", "run/forecast/forecast.h5", "--basis", "pod/basis.h5")
    decoded = datasets("run/forecast/fields.h5")
    for name in ("mean", "sd"):
        np.testing.assert_array_equal(np.isnan(decoded[name][0]), np.isnan(fields[5]))


def test_fortran_names_and_single_precision_marks():
    values = VALUES.astype(np.float32)
    values[3, 1] = -999.9
    with h5py.File("a.h5", "w") as file:
        file.update(
            time=np.roll(TIME, 6), values=values.T, channel=np.array([b"u   ", b"v   ", b"w   "])
        )
    said = hsde("check", "a.h5", ranks=2).stderr
    assert '-999.9 in "v"' in said
    assert "the time steps back" in said
    data = stored("a.h5", {"data.missing": -999.9})
    assert data["channel"] == ["u", "v", "w"]
    assert np.isnan(data["values"]).sum() == 1


def test_a_missing_filter_or_source_is_named():
    with h5py.File("packed.h5", "w") as file:
        file["time"] = TIME
        values = file.create_dataset(
            "values", (12, 3), "f8", chunks=(12, 3), compression=305, allow_unknown_filter=True
        )
        values.id.write_direct_chunk((0, 0), VALUES.tobytes())
    assert "filter 305" in refusal("packed.h5", ranks=2)

    Path("data").mkdir()
    with h5py.File("data/source.h5", "w") as file:
        file["y"] = VALUES
    layout = h5py.VirtualLayout((12, 3), "f8")
    layout[:] = h5py.VirtualSource("source.h5", "y", (12, 3))
    with h5py.File("data/virtual.h5", "w") as file:
        file["time"] = TIME
        file.create_virtual_dataset("values", layout)
    np.testing.assert_array_equal(stored("data/virtual.h5")["values"], VALUES)
    Path("data/source.h5").unlink()
    assert "source.h5 is missing" in refusal("data/virtual.h5")
