"""The report: its numbers, its warnings, and a page that needs nothing else."""

import base64
import sys
from html.parser import HTMLParser
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import INPUTS, error_of, hsde, table
from runs import datasets, write_deck, write_series

PICTURES = {"series", "flow", "skill", "autocorrelation", "spectrum", "residuals", "training"}
PICTURES |= {"dynamics"}
SPIRAL = INPUTS / "ou_spiral.toml"


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(Path(folder, "report.html").read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def pictures(folder):
    return {file.stem: file.read_bytes() for file in Path(folder).glob("*.png")}


def warnings(result):
    return [line.split(".")[0][9:] for line in result.stdout.splitlines() if "Warning: " in line]


def test_the_true_model_has_its_own_flow_uniform_levels_and_no_warning():
    hsde("fit", SPIRAL, "--out", "it's a run", ranks=2)
    run = Path("it's a run")
    before = {file: file.read_bytes() for file in run.iterdir()}
    result = hsde("report", run, ranks=2)
    assert result.stdout == f"The report has no warnings.\nThe report is {run}/report/report.html\n"
    assert not result.stderr
    assert {file: file.read_bytes() for file in before} == before

    drawn, page = pictures(run / "report"), Page(run / "report")
    assert drawn.keys() == PICTURES
    embedded = [
        link.removeprefix("data:image/png;base64,") for link in page.links if link[0] != "#"
    ]
    assert sorted(map(base64.b64decode, embedded)) == sorted(drawn.values())
    assert "No warnings." in page.text

    flow = datasets(run / "report/numbers/flow.h5")
    matrix = np.array([[-0.2, -np.pi], [np.pi, -0.2]])
    assert flow["drift"] == pytest.approx(flow["position"] @ matrix.T, abs=1e-9)
    levels = np.sort(datasets(run / "report/numbers/residuals.h5")["level"].ravel())
    assert len(levels) == 2 * (160 - 16)
    uniform = (np.arange(len(levels)) + 0.5) / len(levels)
    assert np.abs(levels - uniform).max() < 1.63 / np.sqrt(len(levels))  # Kolmogorov's, at 1%


def test_an_uncorrected_bound_is_loose():
    hsde("fit", SPIRAL, "--out", "run", settings={"correction.degree": 0, "train.steps": 100})
    result = hsde("report", "run", "--skip", "forecast,spectra")
    assert "The bound is loose" in warnings(result)
    assert pictures("run/report").keys() == PICTURES - {"skill", "autocorrelation", "spectrum"}


def test_results_alone_make_a_report_that_sees_collapsed_diffusion():
    write_deck(steps=1)
    hsde("fit", "deck.toml", settings={"model.diffusion.scale": [0.3, 1e-4]})
    Path("deck.run/results.h5").rename("results.h5")
    result = hsde("report", "results.h5", "--skip", "nelbo,filter,forecast,spectra")
    assert warnings(result)[:2] == [
        "The fit may not have finished",
        "The diffusion has collapsed in state 2",
    ]
    assert pictures("report").keys() == {"series", "flow", "residuals"}


def test_a_bad_fit_is_called_so_and_names_stay_text():
    names = ["<script>alert(1)</script>", r"=$\frac{$", "{{ 7*7 }}", *(f"c{d}" for d in range(37))]
    rows = write_series("data.csv", [30] * 8, channels=len(names))
    with h5py.File("data.h5", "w") as file:
        file["time"], file["values"], file["channel"] = rows[:, 1], rows[:, 2:], names
        file["trial"] = [f"@<b>{trial:.0f}" for trial in rows[:, 0]]
    settings = {
        "model.latent_dim": 3,
        "model.drift.kind": "linear",
        "model.observation.noise": [1e-3] * 3 + [0.01] * 37,
        "model.diffusion.scale": 1e-4,
        "posterior.kind": "elements",
        "train.steps": 3,
    }
    hsde("fit", "data.h5", settings=settings)
    result = hsde(
        "report", "data.run", "--out", "out", "--trial", "@<b>5", "--skip", "nelbo,filter"
    )
    assert warnings(result)[:4] == [
        "The fit has probably not converged",
        f"The noise has collapsed in {', '.join(names[:3])}",
        "The model loses to a baseline",
        "The forecast bands are too narrow",
    ]
    page = Page("out")
    assert all(text in page.text for text in [*warnings(result), "trial @<b>5", "6 of 40 channels"])
    assert not page.tags & {"script", "b"}
    assert pictures("out").keys() == PICTURES | {"channels"}
    forecast = table("out/numbers/forecast.csv")
    assert {line["trial"] for line in forecast} == {"'@<b>5"}
    assert forecast[1]["channel"] == f"'{names[1]}"


def test_counts_with_inputs_show_equations_and_say_why_there_is_no_forecast():
    random = np.random.default_rng(0)
    time = np.arange(60)
    push, exposure = np.sin(time / 4), random.choice([0.2, 5], len(time))
    counts = random.poisson(3 * exposure * np.exp(-np.cos(time / 4)))
    columns = np.column_stack([time, push, exposure, counts])
    np.savetxt("data.csv", columns, "%g", ",", header="time,push,effort,seen", comments="")
    settings = {
        "data.inputs.columns": '["push"]',
        "data.exposure": "effort",
        "model.observation.kind": "poisson",
        "model.drift.kind": "polynomial",
        "train.steps": 600,
    }
    hsde("fit", "data.csv", settings=settings)
    hsde("report", "data.run", "--skip", "nelbo,filter,forecast")
    assert "spectrum" in pictures("data.run/report")
    hsde("report", "data.run", "--skip", "nelbo,spectra")
    text = Page("data.run/report").text
    assert "The forecast is left out." in text
    assert Path("data.run/equations.txt").read_text() in text
    assert "Autocorrelations; Spectra. Skipped" in text
    assert "spectrum" not in pictures("data.run/report")
    # Levels would pile up at the ends if a row's exposure were ignored, or ties not broken.
    levels = datasets("data.run/report/numbers/residuals.h5")["level"]
    assert levels.mean() == pytest.approx(0.5, abs=0.1)
    assert levels.std() == pytest.approx(12**-0.5, abs=0.06)


def test_what_is_missing_is_one_error_before_any_work(monkeypatch):
    write_deck(steps=1)
    hsde("fit", "deck.toml")
    assert 'Did you mean "y1"' in error_of(hsde("report", "deck.run", "--channel", "y11", expect=2))
    assert 'no trial "7"' in error_of(hsde("forecast", "deck.run", "--trial", 7, expect=2))

    monkeypatch.setenv("HSDE_PYTHON", "/no/python")
    assert "/no/python cannot be run" in error_of(hsde("report", "deck.run", ranks=2, expect=2))
    Path("bare").write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    Path("bare").chmod(0o755)
    monkeypatch.setenv("HSDE_PYTHON", "./bare")
    assert "needs matplotlib, jinja2, h5py" in error_of(hsde("report", "deck.run", expect=2))
    assert not Path("deck.run/report/numbers").exists()
