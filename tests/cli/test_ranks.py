"""A fit does not depend on the number of ranks."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import INPUTS, NEURAL, hsde, losses, summary
from runs import datasets, outcome, write_series

SMALL = {"model.drift.hidden": [5]}
AMORTIZED = {"posterior.kind": "amortized", "posterior.encoder_size": 5, "posterior.hidden": [5]}
SIMULATED = AMORTIZED | {"posterior.kind": "simulated"}
RAGGED = {"lengths": [1, 9, 1, 1, 25, 2, 1], "ragged": True}

CASES = {
    "amortized": ({"lengths": [8, 5, 9, 7]}, AMORTIZED),
    "amortized_ragged": (RAGGED, AMORTIZED),
    "amortized_batches": ({"lengths": [6] * 9}, AMORTIZED | {"train.batch": 0.3}),
    "amortized_idle_ranks": ({"lengths": [9]}, AMORTIZED),
    "batches": ({"lengths": [70, 31]}, {"train.batch": 0.2}),
    "batches_ragged": (RAGGED, {"train.batch": 0.5, "posterior.degree": 1}),
    "no_correction": ({"lengths": [20, 9]}, {"correction.degree": 0}),
    "fewer_states": ({"lengths": [20, 9], "channels": 4}, {"model.latent_dim": 2}),
    "more_states": ({"lengths": [31], "channels": 1}, {"model.latent_dim": 3}),
    "one_element": ({"lengths": [2]}, {}),
    "two_elements": ({"lengths": [3]}, {}),
    "one_long_trial": ({"lengths": [1000]}, {"train.clip_norm": 1, "train.kl_warmup": 10}),
    "ragged": (RAGGED, {"correction.gauge": "symmetric"}),
    "simulated_ragged": (RAGGED, SIMULATED),
    "simulated_idle_ranks": ({"lengths": [9]}, SIMULATED),
    "lbfgs": ({"lengths": [20, 9]}, {"train.optimizer": "lbfgs"}),
}


def fit(data, out, ranks, settings):
    hsde("fit", data, "--out", out, ranks=ranks, settings=NEURAL | {"train.steps": 20} | settings)
    assert (summary(out)["ranks"], len(losses(out))) == (ranks, 20)
    assert np.isfinite(losses(out)).all()


def assert_independent_of_ranks(data, settings):
    fit(data, "1", 1, settings)
    expected = datasets("1/results.h5")
    for ranks in (2, 3):
        fit(data, str(ranks), ranks, settings)
        np.testing.assert_allclose(losses(str(ranks)), losses("1"), rtol=1e-9)
        assert summary(str(ranks))["nelbo"] == pytest.approx(summary("1")["nelbo"], rel=1e-9)
        for name, values in datasets(f"{ranks}/results.h5").items():
            if name.startswith(("posterior/", "model/")) and values.dtype.kind in "if":
                np.testing.assert_allclose(values, expected[name], 1e-6, 1e-8, err_msg=name)


def test_defaults():
    assert_independent_of_ranks(INPUTS / "predator_prey.toml", {})


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    series, settings = CASES[name]
    write_series("data.csv", **series)
    assert_independent_of_ranks("data.csv", SMALL | settings)


def test_gaussian_process():
    write_series("data.csv", **RAGGED)
    settings = {"model.drift.kind": "gp", "model.drift.inducing_points": 8}
    assert_independent_of_ranks("data.csv", settings)


@pytest.mark.parametrize("seed", range(8))
def test_random_case(seed):
    random = np.random.default_rng(seed)
    lengths = random.permutation([12, *random.integers(1, 15, random.integers(0, 5))])
    write_series("data.csv", lengths, random.integers(1, 4), seed, ragged=True)
    settings = {
        "model.latent_dim": random.integers(1, 4),
        "model.diffusion.kind": random.choice(["diagonal", "full"]),
        "correction.degree": random.integers(0, 2),
        "correction.gauge": random.choice(["sqrt", "symmetric"]),
        "train.batch": random.choice([0.3, 0.8, 1]),
        "train.seed": seed,
    }
    settings |= random.choice([SMALL, SMALL | {"model.drift.kind": "mlp"}, {}])
    settings |= AMORTIZED if seed % 4 == 0 else {"posterior.degree": random.integers(1, 5)}
    assert_independent_of_ranks("data.csv", settings)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_repeated_run_is_bit_identical_and_another_seed_is_not(ranks):
    write_series("data.csv", **RAGGED)
    for out, seed in (("a", 0), ("b", 0), ("c", 1)):
        fit("data.csv", out, ranks, SMALL | {"train.batch": 0.5, "train.seed": seed})
    assert outcome("a") == outcome("b")
    assert Path("a/posterior.csv").read_bytes() == Path("b/posterior.csv").read_bytes()
    assert outcome("a")["losses"] != outcome("c")["losses"]


@pytest.mark.parametrize("ranks", [1, 3])
def test_hdf5_input_equals_the_same_csv(ranks):
    rows = write_series("data.csv", **RAGGED)
    # Trials keep their order of first appearance, but each is spread over the ranks' shares.
    first = np.unique(rows[:, 0], return_index=True)[1]
    rest = np.random.default_rng(0).permutation(np.setdiff1d(np.arange(len(rows)), first))
    rows = rows[[*first, *rest]]
    with h5py.File("data.h5", "w") as file:
        file["trial"], file["time"] = rows[:, 0].astype("i4"), rows[:, 1]
        file.create_dataset("values", data=rows[:, 2:], compression="gzip")
        file["channel"] = ["y0", "y1"]
    fit("data.csv", "csv", ranks, SMALL)
    fit("data.h5", "h5", ranks, SMALL)
    assert outcome("csv") == outcome("h5")
    assert Path("csv/posterior.csv").read_bytes() == Path("h5/posterior.csv").read_bytes()
