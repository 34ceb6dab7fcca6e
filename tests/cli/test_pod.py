"""pod against a dense SVD, and decode against the same sums in NumPy."""

from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from harness import error_of, hsde


def write(path="snapshots.h5", **datasets):
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file[name] = values
    return path


def read(path):
    with h5py.File(path) as file:
        return {name: item[()] for name, item in file.items() if isinstance(item, h5py.Dataset)}


def random_fields(frames, shape):
    rng = np.random.default_rng(0)
    cells = int(np.prod(shape))
    amplitudes = rng.normal(size=(frames, 30)) * 0.8 ** np.arange(30)
    fields = amplitudes @ rng.normal(size=(30, cells)) + 1e-3 * rng.normal(size=(frames, cells))
    return (5 + fields).reshape(frames, *shape)


def run_pod(*flags, ranks=1):
    hsde("pod", "snapshots.h5", *flags, ranks=ranks)
    rows = np.loadtxt("snapshots.pod/coefficients.csv", delimiter=",", skiprows=1)
    return read("snapshots.pod/basis.h5"), rows[:, 0], rows[:, 1:]


def left_out_by_two_folds(frames, count):
    even = np.arange(len(frames)) * 16 // len(frames) % 2 == 0
    squares = 0
    for seen in (even, ~even):
        modes = np.linalg.svd(frames[seen], full_matrices=False)[2][:count]
        squares += ((frames[~seen] - frames[~seen] @ modes.T @ modes) ** 2).sum(axis=0)
    return squares / len(frames)


def test_what_the_modes_leave_out_is_that_of_new_frames():
    """Thirty modes of 60 frames hold much of those frames' noise, and none of any other's."""
    fields = np.random.default_rng(0).normal(size=(120, 400))
    write(snapshots=fields)
    basis, _, coefficients = run_pod("--modes", 30, "--train", "0:59")
    squares = (fields - basis["mean"] - coefficients @ basis["modes"]) ** 2
    assert squares[:60].mean() < 0.5 * squares[60:].mean()
    assert basis["left_out"].mean() == pytest.approx(squares[60:].mean(), rel=0.1)


@pytest.mark.parametrize("shape", [(2, 7, 11), (17,)], ids=["tall", "wide"])
def test_matches_a_dense_svd_on_any_ranks(shape):
    fields = random_fields(60, shape)
    weights = np.random.default_rng(1).uniform(0.1, 3, shape[-2:])
    write(snapshots=fields, weights=weights, time=0.5 * np.arange(60))
    roots = np.sqrt(np.broadcast_to(weights, shape)).ravel()
    mean = fields[5:50].mean(axis=0)
    centered = (fields - mean).reshape(60, -1) * roots
    _, values, vectors = np.linalg.svd(centered[5:50], full_matrices=False)
    vectors, signs = vectors[:12], None
    for ranks in (1, 2, 3):
        basis, time, coefficients = run_pod("--modes", 12, "--train", "5:49", ranks=ranks)
        assert basis["modes"].shape == (12, *shape)
        modes = basis["modes"].reshape(12, -1) * roots
        if signs is None:
            signs = np.sign((modes * vectors).sum(axis=1, keepdims=True))
        np.testing.assert_allclose(basis["singular_values"], values[:12], rtol=1e-10)
        np.testing.assert_allclose(modes, signs * vectors, atol=1e-9, rtol=0)
        np.testing.assert_allclose(coefficients, centered @ (signs * vectors).T, atol=1e-8, rtol=0)
        np.testing.assert_allclose(basis["mean"], mean, rtol=1e-12)
        np.testing.assert_allclose(basis["energy"], np.cumsum(values**2)[:12] / np.sum(values**2))
        np.testing.assert_array_equal(time, 0.5 * np.arange(60))
        left_out = left_out_by_two_folds(centered[5:50], 12) / roots**2
        np.testing.assert_allclose(basis["left_out"].ravel(), left_out, rtol=1e-7)


@pytest.mark.parametrize("energy", [0.5, 0.99999])
def test_energy_takes_the_fewest_modes_that_hold_it(energy):
    fields = random_fields(80, (90,)).astype(np.float32)
    write(snapshots=fields)
    values = np.linalg.svd(fields - fields.mean(axis=0, dtype=float), compute_uv=False)
    count = 1 + np.searchsorted(np.cumsum(values**2) / np.sum(values**2), energy)
    basis = run_pod("--energy", energy, ranks=2)[0]
    np.testing.assert_allclose(basis["singular_values"], values[:count], rtol=1e-9)


@pytest.mark.parametrize(("waves", "asked", "found"), [(40, 6, 6), (2, 9, 4)])
def test_travelling_waves_give_equal_pairs_and_no_more(waves, asked, found):
    phase = 2 * np.pi * (np.arange(128) / 128 - np.arange(100)[:, None] / 100)
    fields = sum(np.cos(k * phase) / k for k in range(1, waves + 1))
    write(snapshots=fields)
    modes = (basis := run_pod("--modes", asked)[0])["modes"]
    exact = np.sqrt(128 * 100) / 2 / np.repeat([1, 2, 3], 2)[:found]
    np.testing.assert_allclose(basis["singular_values"], exact, rtol=1e-10)
    np.testing.assert_allclose(modes @ modes.T, np.eye(found), atol=1e-10)


def test_more_ranks_than_cells():
    write(snapshots=[[0, 0], [6, 8]])
    basis, _, coefficients = run_pod("--energy", 1, ranks=3)
    np.testing.assert_allclose(coefficients @ basis["modes"], [[-3, -4], [3, 4]])


GOOD = np.arange(24.0).reshape(4, 6) ** 2


@pytest.mark.parametrize(
    ("datasets", "flags", "named", "ranks"),
    [
        ({"fields": GOOD}, "--modes 1", "no /snapshots", 2),
        ({"snapshots": GOOD[0]}, "--modes 1", "two or more fields", 1),
        ({"snapshots": [b"a", b"b"]}, "--modes 1", "real numbers", 1),
        ({"snapshots": np.where(GOOD == 121, np.nan, GOOD)}, "--modes 1", "5 of field 1", 3),
        ({"snapshots": np.full((3, 6), 0.1)}, "--modes 1", "do not vary", 1),
        ({"snapshots": GOOD, "weights": np.ones(5)}, "--modes 1", "/weights", 1),
        ({"snapshots": GOOD, "weights": [1, 1, 1, 1, 1, 0]}, "--modes 1", "positive", 2),
        ({"snapshots": GOOD, "time": [0, 1]}, "--modes 1", "/time", 1),
        ({"snapshots": GOOD}, "--modes 4", "at most 3", 1),
        ({"snapshots": GOOD}, "--energy 90", "--energy", 1),
        ({"snapshots": GOOD}, "--modes 1 --energy 0.5", "either", 1),
        ({"snapshots": GOOD}, "--modes 1 --train 0:4", "--train", 1),
    ],
)
def test_bad_input_gives_one_error(datasets, flags, named, ranks):
    result = hsde("pod", write(**datasets), *flags.split(), ranks=ranks, expect=2)
    assert named in error_of(result)
    assert not Path("snapshots.pod/basis.h5").exists()


def test_files_that_are_damaged_or_too_large_are_refused():
    whole = Path(write(snapshots=random_fields(20, (50,)))).read_bytes()
    Path("cut.h5").write_bytes(whole[: len(whole) // 2])
    Path("text.h5").write_text("1,2,3\n")
    with h5py.File("huge.h5", "w") as file:
        file.create_dataset("snapshots", (10**6, 10**5, 10**5), "f4", chunks=(1, 10, 10))
    for name, named in [("cut", "cut.h5"), ("text", "not an HDF5"), ("huge", "fewer frames")]:
        assert named in error_of(hsde("pod", f"{name}.h5", "--modes", 1, expect=2, timeout=30))


def slab_of(attribute, fields):
    """What an XDMF attribute selects."""
    selection, source = attribute.findall("DataItem/DataItem")
    start, _, count = np.array(selection.text.split(), dtype=int).reshape(3, -1)
    whole = fields[source.text.removeprefix("fields.h5:/")]
    assert source.get("Dimensions").split() == [str(n) for n in whole.shape]
    return whole[tuple(slice(s, s + n) for s, n in zip(start, count, strict=True))].squeeze()


def test_forecasts_and_samples_decode_to_fields():
    snapshots = random_fields(40, (2, 5, 7))
    write(snapshots=snapshots)
    basis, _, coefficients = run_pod("--modes", 4)
    settings = {"data.channels": ["a3", "a1"], "model.drift.kind": "linear", "train.steps": 20}
    hsde("fit", "snapshots.pod/coefficients.csv", "--out", "run", settings=settings)
    hsde("sample", "run", "--paths", 10, "--duration", 2)
    hsde("forecast", "run", "--horizon", 3)
    modes = basis["modes"][[2, 0]]
    unused = np.tensordot(coefficients[:, [1, 3]], basis["modes"][[1, 3]], 1)
    left_out = basis["left_out"] + unused.var(axis=0)

    def decoded(path, *flags, ranks=1):
        hsde("decode", path, "--basis", "snapshots.pod/basis.h5", *flags, ranks=ranks)
        return read(Path(path).with_name("fields.h5"))

    paths = basis["mean"] + np.tensordot(read("run/sample/samples.h5")["signal"], modes, 1)
    fields = decoded("run/sample/samples.h5", ranks=3)
    np.testing.assert_allclose(fields["mean"], paths.mean(axis=0), atol=1e-10)
    np.testing.assert_allclose(fields["sd"] ** 2, paths.var(axis=0, ddof=1) + left_out, atol=1e-10)
    np.testing.assert_allclose(decoded("run/sample/samples.h5", "--path", 7)["mean"], paths[7])

    forecast = read("run/forecast/forecast.h5")
    fields = decoded("run/forecast/forecast.h5", ranks=2)
    variance = np.einsum("tij,i...,j...->t...", forecast["signal_covariance"], modes, modes)
    mean = basis["mean"] + np.tensordot(forecast["mean"], modes, 1)
    np.testing.assert_allclose(fields["mean"], mean, atol=1e-9)
    np.testing.assert_allclose(fields["sd"] ** 2, variance + left_out, atol=1e-10)

    grids = ElementTree.parse("run/forecast/fields.xdmf").findall("Domain/Grid/Grid")
    assert [float(grid.find("Time").get("Value")) for grid in grids] == [40, 41, 42]
    shown = slab_of(grids[2].find("Attribute[@Name='sd_2']"), fields)
    np.testing.assert_array_equal(shown, fields["sd"][2, 1])

    run_pod("--modes", 2)
    flags = ("--basis", "snapshots.pod/basis.h5")
    assert '"a3"' in error_of(hsde("decode", "run/forecast/forecast.h5", *flags, expect=2))
    assert "forecast.h5" in error_of(hsde("decode", "run/results.h5", *flags, expect=2))
