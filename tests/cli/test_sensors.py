"""From some channels, or from probes of a field, to all of it."""

import h5py
import numpy as np
import pytest
from harness import error_of, hsde, table
from simulated import heun, write_table

GAP = 0.2
PROBES = [(0, 1), (1, 7), (2, 3), (3, 10), (4, 5), (5, 0)]


def spiral(trials, rows, random):
    def drift(z):
        return -0.1 * z + z[:, ::-1] * [-1, 1]

    return heun(drift, random.normal(size=(trials, 2)), 0.45, GAP, rows, random)


@pytest.mark.parametrize("ranks", [1, 3])
def test_one_channel_tells_the_other(ranks):
    random = np.random.default_rng(0)
    states = spiral(5, 200, random)
    seen = states + 0.05 * random.normal(size=states.shape)
    write_table("both.csv", ["x", "y"], GAP, seen[:4])
    write_table("one.csv", ["x"], GAP, seen[4:, :, :1])
    hsde("fit", "both.csv", settings={"model.drift.kind": "linear"})
    assert "lack y" in hsde("infer", "both.run", "--data", "one.csv", ranks=ranks).stderr
    rows = [row for row in table("both.run/infer/posterior.csv") if row["channel"] == "y"]
    mean, sd = np.array([[row["mean"], row["sd"]] for row in rows], float).T
    errors = mean - states[4, :, 1]
    assert errors.std() < 0.5 * states[4, :, 1].std()
    assert np.mean(np.abs(errors) < 1.645 * sd) > 0.8
    hsde("forecast", "both.run", "--data", "one.csv", ranks=ranks)
    assert {row["channel"] for row in table("both.run/forecast/forecast.csv")} == {"x", "y"}

    write_table("other.csv", ["x", "z"], GAP, seen[4:])
    assert '"y"' in error_of(hsde("forecast", "both.run", "--data", "other.csv", expect=2))


def test_probes_give_the_field_with_bands_that_hold():
    random = np.random.default_rng(0)
    states = spiral(1, 1000, random)[0]
    fields = np.tensordot(states, random.normal(size=(2, 6, 12)), 1) + 3
    fields += 0.2 * random.normal(size=fields.shape)  # which two modes cannot represent
    with h5py.File("flow.h5", "w") as file:
        file["snapshots"], file["time"] = fields[:800], GAP * np.arange(800)
    hsde("pod", "flow.h5", "--modes", 2)
    hsde(
        "fit", "flow.pod/coefficients.csv", "--out", "run", settings={"model.drift.kind": "linear"}
    )
    readings = np.stack([fields[800:, i, j] for i, j in PROBES], axis=1)
    names = [f"p{n}" for n in range(len(PROBES))]
    write_table("probes.csv", names, GAP, (readings + 0.1 * random.normal(size=(200, 6)))[None])
    basis = ("--basis", "flow.pod/basis.h5")
    flags = [f"--probe={name}={i},{j}:0.1" for name, (i, j) in zip(names, PROBES, strict=True)]

    hsde("infer", "run", "--data", "probes.csv", *basis, *flags, ranks=2)
    hsde("sample", "run/infer", "--posterior", "--paths", 200, "--step", GAP)
    hsde("decode", "run/infer/sample/samples.h5", *basis, ranks=3)
    with h5py.File("run/infer/sample/fields.h5") as file:
        errors, sd = file["mean"][:] - fields[800:], file["sd"][:]
    assert errors.std() < 0.3 * fields.std(axis=0).mean()
    assert 0.85 < np.mean(np.abs(errors) < 1.645 * sd) < 0.95

    hsde("forecast", "run", "--data", "probes.csv", *basis, *flags, "--from", 30, "--horizon", 1)
    hsde("decode", "run/forecast/forecast.h5", *basis)
    with h5py.File("run/forecast/fields.h5") as file:
        assert (file["mean"][0] - fields[951]).std() < 0.5 * fields.std(axis=0).mean()
    outside = hsde("infer", "run", "--data", "probes.csv", *basis, "--probe=p0=6,0:0.1", expect=2)
    assert "p0" in error_of(outside)
