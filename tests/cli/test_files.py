"""Users' files load as they are: what `check` shows, and the numbers that reach the results."""

import csv
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import NEURAL, ROOT, error_of, hsde, losses, public_data, table

BRIEF = {"train.steps": 3, "model.drift.kind": "linear", "model.latent_dim": 1}
SPIKES = {"data.bin": 0.25, "data.start": 0}
RODENTS = {"data.channels": '["PI:SO"]', "data.exposure": "ntraps"}

# The file, its settings, and then its channels, observations, and first and last time.
PUBLIC = [
    ("C1.csv", {}, 5, 360, "0 to 373.95"),
    ("ElNino_data.csv", {}, 2, 1518, "1871.04 to 1997.46"),
    ("nile.csv", {}, 1, 100, "1871 to 1970"),
    ("co2.csv", {}, 1, 2225, "1958-03-29 to 2001-12-29, a span of 15981 days"),
    ("head_nb1.csv", {}, 1, 644, "1985-11-14 to 2015-06-28"),
    ("rain_nb1.csv", {}, 1, 13454, "1980-01-01 to 2016-10-31"),
    ("evap_nb1.csv", {}, 1, 13476, "1980-01-01 to 2016-11-22"),
    ("rodents_controls.csv", RODENTS, 21, 450, "28 to 566"),
    ("vonKarman_a.dat", {}, 9, 3000, "0 to 299.9"),
    ("songbird_spikes.txt", SPIKES, 74, 89, "0.125 to 22.1"),
    ("forces", {}, 12, 2000, "0.002 to 4"),
]


def plan(data, **options):
    """The lines that `check` prints above the deck, by their label."""
    text = hsde("check", data, **options).stdout.split("\n\n")[0]
    return dict(line.split(maxsplit=1) for line in text.splitlines())


def stored(data, settings, ranks=1):
    """The group /data of a brief fit."""
    hsde("fit", data, "--out", "run", "--force", settings={**BRIEF, **settings}, ranks=ranks)
    with h5py.File("run/results.h5") as file:
        return {name: dataset[()] for name, dataset in file["data"].items()}


def save(name, header, rows):
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return name


@pytest.mark.parametrize("case", PUBLIC, ids=lambda case: case[0])
def test_public_file_is_understood_and_fits(case):
    name, settings, channels, observations, span = case
    shown = plan(public_data(name), settings=settings)
    assert shown["channels"].startswith(f"{channels}:")
    assert shown["observations"].startswith(f"{observations},")
    assert shown["time"].startswith(span)
    hsde(
        "fit", public_data(name), "--out", "run", settings={**NEURAL, **settings, "train.steps": 5}
    )
    assert np.isfinite(losses("run")).all()


def test_public_spikes_are_binned_by_frame():
    path = public_data("songbird_spikes.txt")
    neuron, when = np.loadtxt(path, unpack=True)
    ids, column = np.unique(neuron, return_inverse=True)
    counts = np.zeros((225, len(ids)))
    np.add.at(counts, (np.rint(30 * when).astype(int) // 3, column), 1)  # 30 frames a second
    data = stored(path, {"data.bin": 0.1, "data.start": 0, "data.end": 22.45})
    assert np.array_equal(data["values"], counts)
    assert data["exposure"] == pytest.approx([0.1] * 224 + [0.05])


def test_public_forces_take_the_repeated_times_from_the_restart():
    rows = {}
    for start in ("0", "3.84"):
        lines = public_data(f"forces/{start}/forces.dat").read_text().splitlines()
        rows.update({row[0]: row for row in np.loadtxt(re.sub("[()]", " ", s) for s in lines)})
    expected = np.array(list(rows.values()))
    data = stored(public_data("forces"), {"data.channels": '["force_total_y", "moment_viscous_z"]'})
    assert np.array_equal(data["time"], expected[:, 0])
    assert data["values"][:, 0] == pytest.approx(expected[:, [2, 5, 8]].sum(axis=1), rel=1e-14)
    assert np.array_equal(data["values"][:, 1], expected[:, 15])


def test_public_forcing_is_shown_and_must_cover_the_data():
    forcing = {"data.inputs.path": [str(public_data(f"{u}_nb1.csv")) for u in ("rain", "evap")]}
    shown = plan(public_data("head_nb1.csv"), settings=forcing)["inputs"]
    assert shown == "2, held: rain (1980-01-01 to 2016-10-31), evap (1980-01-01 to 2016-11-22)"
    error = error_of(hsde("check", public_data("co2.csv"), settings=forcing, ranks=2, expect=2))
    assert re.search('"rain" is known from 1980.* needs it from 1958-03-29', error)


def test_counts_are_the_same_from_wide_long_and_hdf5_files_on_any_ranks():
    random = np.random.default_rng(0)
    trial, day = np.repeat(["north", "south"], 9), np.tile(np.arange(9.0), 2)
    counts = random.poisson(1.5, (18, 2))
    traps, bait = random.integers(1, 4, 18), random.random(18)
    keys = list(zip(trial, day, traps, bait, strict=True))
    header = ["trial", "time", "traps", "bait"]
    wide = save("wide.csv", [*header, "a", "b"], [(*keys[i], *n) for i, n in enumerate(counts)])
    seen = [(*keys[row], "ab"[d], counts[row, d]) for row, d in np.argwhere(counts)]
    long = save("long.csv", [*header, "species", "n"], [(*k, "", "") for k in keys] + seen)
    with h5py.File("series.h5", "w") as file:
        file["time"], file["trial"], file["exposure"] = day, trial.astype("S"), traps
        file["values"], file["channel"] = np.c_[bait, counts], ["bait", "a", "b"]

    common = {"data.exposure": "traps", "data.inputs.columns": "bait", "data.channels": ["a", "b"]}
    expected = stored(wide, common)
    first_losses = losses("run")
    assert np.array_equal(expected["values"], counts)
    assert np.array_equal(expected["exposure"], traps)
    assert np.array_equal(expected["input_knots"], np.c_[day, bait])
    pivot = {"data.variable": "species", "data.absent": "zero"}
    for name, settings, ranks in [(long, pivot, 2), ("series.h5", {}, 3)]:
        data = stored(name, {**common, **settings}, ranks)
        assert all(np.array_equal(data[key], expected[key]) for key in expected)
        assert losses("run") == pytest.approx(first_losses, rel=1e-9)


def test_a_folder_of_probes_names_its_run():
    for start, times in [(0, range(1, 6)), (3, range(4, 8))]:
        Path(f"probes/{start}").mkdir(parents=True)
        rows = "".join(f"{t} {start + t % 2}\n" for t in times)
        Path(f"probes/{start}/p").write_text(f"# Probe 0 (0 0 0)\n# Time\n{rows}")
    hsde("fit", "probes/", settings=BRIEF, ranks=2)
    with h5py.File("probes.run/results.h5") as file:
        assert list(file["data/values"][:, 0]) == [1, 0, 1, 3, 4, 3, 4]


def test_results_carry_ids_and_dates():
    ids, days = ["plot, east", "007"], [f"2024-02-{day}" for day in range(25, 30)]
    rows = [(site, day, np.sin(i + len(site))) for site in ids for i, day in enumerate(days)]
    stored(save("sites.csv", ["site", "date", "x"], rows), {"data.trial": "site"})
    hsde("forecast", "run", "--horizon", 1, "--step", 1)
    fitted = {(row["trial"], row["time"]) for row in table("run/posterior.csv")}
    assert fitted >= {(site, day) for site, day, _ in rows}
    ahead = {(row["trial"], row["time"]) for row in table("run/forecast/forecast.csv")}
    assert ahead >= {(site, "2024-03-01") for site in ids}


def test_a_unit_that_is_silent_in_new_data_counts_zero():
    random = np.random.default_rng(1)
    events = list(zip(random.integers(1, 4, 200), 10 * random.random(200), strict=True))
    bins = {"data.bin": 1, "data.start": 0, "data.end": 10}
    counts = stored(save("all.csv", ["unit", "time"], events), bins)["values"]
    some = save("some.csv", ["unit", "time"], [event for event in events if event[0] != 2])
    hsde("infer", "run", "--data", some, settings={"train.steps": 2})
    with h5py.File("run/infer/results.h5") as file:
        assert np.array_equal(file["data/values"], counts * [1, 0, 1])


def test_changed_inputs_or_exposures_do_not_resume():
    def write(traps, heat):
        save("counts.csv", ["time", "n", "traps"], [(t, t % 3, traps + t) for t in range(8)])
        save("heat.csv", ["time", "heat"], [(0, 1), (3, heat), (9, 2)])

    settings = {**BRIEF, "data.exposure": "traps", "data.inputs.path": "heat.csv"}
    write(1, 5)
    hsde("fit", "counts.csv", settings=settings)
    settings["train.steps"] = 6
    for change in [(2, 5), (1, 6)]:
        write(*change)
        refusal = hsde("fit", "counts.csv", "--resume", settings=settings, expect=2)
        assert "data" in error_of(refusal)
    write(1, 5)
    hsde("fit", "counts.csv", "--resume", settings=settings, ranks=2)
    assert len(losses("counts.run")) == 6


def test_inputs_must_cover_held_out_rows_too():
    save("x.csv", ["time", "x"], [(t, t % 3) for t in range(8)])
    settings = {"data.holdout": 2, "data.inputs.path": save("u.csv", ["t", "u"], [(0, 1), (6, 2)])}
    error = error_of(hsde("check", "x.csv", settings=settings, ranks=2, expect=2))
    assert re.search("known from 0 to 6.* needs it from 0 to 7", error)


@pytest.mark.parametrize("limit", ["text", "bins", "rows", "cells", "inputs"])
def test_limits_are_refused_before_anything_is_read(limit):
    settings = {}
    if limit == "text":
        with Path("data").open("w") as file:
            file.truncate(3 << 30)  # sparse
    elif limit == "bins":
        save("data", ["unit", "time"], [(1, 0.5), (2, 1e9)])
        settings = {"data.bin": 0.001, "data.start": 0, "data.end": 1e9}
    else:
        rows, width = {"rows": (10**9, 1), "cells": (10**6, 10**6), "inputs": (10**8, 1)}[limit]
        with h5py.File("vast" if limit == "inputs" else "data", "w") as file:
            file.create_dataset("time", (rows,), "f8", chunks=True)
            file.create_dataset("values", (rows, width), "f8", chunks=True)
        if limit == "inputs":
            save("data", ["time", "x"], [(0, 1), (1, 2)])
            settings = {"data.inputs.path": "vast"}
    assert "limit" in error_of(hsde("check", "data", settings=settings, ranks=2, expect=2))


def recipe(marker):
    """The Python block of docs/data.md that has `marker`."""
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/data.md").read_text(), re.S)
    (block,) = [block for block in blocks if marker in block]
    return block


def test_numpy_recipe():
    t, y = np.linspace(0, 1, 5), np.random.default_rng(2).random((3, 5, 2))
    np.savez("trials.npz", t=t, y=y)
    exec(recipe("trials.npz"), {})
    data = stored("series.h5", {})
    assert np.array_equal(data["values"].reshape(y.shape), y)
    assert np.array_equal(data["time"], np.tile(t, 3))
    assert len(data["trial_id"]) == 3


def test_a_usual_mark_of_a_missing_value_gets_a_notice():
    saved = ROOT / "tests/files/sentinel_99.csv"
    assert '99 in "wave"' in hsde("check", saved, ranks=2).stderr
    assert "99" not in hsde("check", saved, settings={"data.missing": 99}).stderr.replace(
        str(saved), ""
    )


def test_ranks_that_share_a_large_table_say_what_one_says():
    rows = [
        f"{row // 9000},{row % 9000},{np.sin(row)},{np.cos(row * row)}" for row in range(30_000)
    ]
    settings = {"model.drift.kind": "neural"}
    Path("large.csv").write_text("\n".join(["trial,time,x,y", *rows]))
    one, three = (hsde("check", "large.csv", settings=settings, ranks=n).stdout for n in (1, 3))
    assert three.split("parameters")[0] == one.split("parameters")[0]
    rows[25_000] = "2,7000,oops,1"
    Path("large.csv").write_text("\n".join(["trial,time,x,y", *rows]))
    assert "line 25002, column 3" in error_of(hsde("check", "large.csv", ranks=3, expect=2))
