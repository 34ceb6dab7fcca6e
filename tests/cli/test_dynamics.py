"""analyze, on fits to systems whose invariant sets are known."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import error_of, hsde
from simulated import heun, write_lorenz, write_table

CUBIC = {"model.drift": '{kind="polynomial", degree=3}'}


def analysis(run, *flags, ranks=1):
    hsde("analyze", run, *flags, ranks=ranks)
    return json.loads(Path(run, "analyze/analysis.json").read_text())


def eigenvalues(point):
    return np.array(point["eigenvalues"]) @ [1, 1j]


def test_lorenz_has_three_fixed_points_and_is_chaotic():
    write_lorenz("lorenz.csv", trials=8, rows=300, seed=0)
    terms = '{kind="polynomial", sparse=true}'
    hsde("fit", "lorenz.csv", ranks=2, settings={"model.drift": terms, "train.steps": 1500})
    found = analysis("lorenz.run")
    left, saddle, right = sorted(found["fixed_points"], key=lambda point: point["signal"][0])
    assert saddle["signal"] == pytest.approx([0, 0, 0], abs=1)
    assert eigenvalues(saddle) == pytest.approx([11.83, -8 / 3, -22.83], rel=0.1)
    for point, sign in ((left, -1), (right, 1)):
        assert point["signal"] == pytest.approx([sign * 72**0.5, sign * 72**0.5, 27], rel=0.03)
        assert eigenvalues(point) == pytest.approx(
            [0.094 + 10.19j, 0.094 - 10.19j, -13.85], rel=0.1
        )
    assert found["lyapunov_exponent"] == pytest.approx(0.906, abs=0.2)


def test_a_double_well_has_two_stable_points_and_a_hill():
    random = np.random.default_rng(0)
    states = heun(lambda x: 4 * x - 4 * x**3, random.normal(size=(30, 1)), 0.8, 0.05, 200, random)
    write_table("well.csv", ["x"], 0.05, states + 0.05 * random.normal(size=states.shape))
    hsde("fit", "well.csv", ranks=2, settings=CUBIC | {"train.steps": 400})
    found = analysis("well.run")
    points = sorted(found["fixed_points"], key=lambda point: point["signal"])
    assert [point["signal"][0] for point in points] == pytest.approx([-1, 0, 1], abs=0.1)
    assert [eigenvalues(point)[0] for point in points] == pytest.approx([-8, 4, -8], rel=0.2)
    assert found["cycles"] == []
    assert "known input" in error_of(hsde("analyze", "well.run", "--vary", "a=0:1", expect=2))


def test_a_cycle_is_born_where_the_focus_turns_unstable():
    random = np.random.default_rng(0)
    gain = np.repeat([-0.6, -0.3, 0.3, 0.6, 1], 4)[:, None]

    def drift(z):
        return (gain - (z**2).sum(axis=1, keepdims=True)) * z + 2 * z[:, ::-1] * [-1, 1]

    states = heun(drift, random.normal(0, 0.7, (len(gain), 2)), 0.03, 0.1, 100, random)
    seen = states + 0.01 * random.normal(size=states.shape)
    write_table("hopf.csv", ["x", "y", "gain"], 0.1, np.dstack([seen, np.tile(gain, 100)]))
    settings = CUBIC | {"data.inputs.columns": '["gain"]', "train.steps": 1500}
    hsde("fit", "hopf.csv", ranks=2, settings=settings)
    found = analysis("hopf.run", "--vary", "gain=-0.5:0.9")
    assert found == analysis("hopf.run", "--vary", "gain=-0.5:0.9", ranks=3)
    for step in found["vary"]["steps"]:
        value = step["value"]
        focus = min(step["fixed_points"], key=lambda point: np.hypot(*point["signal"]))
        assert eigenvalues(focus) == pytest.approx([value + 2j, value - 2j], abs=0.05)
        if value < -0.1:
            assert step["cycles"] == []
        if value > 0.2:
            (cycle,) = step["cycles"]
            assert cycle["period"] == pytest.approx(np.pi, rel=0.02)
            assert cycle["amplitude"] == pytest.approx([value**0.5] * 2, rel=0.05)
            multipliers = np.array(cycle["multipliers"])[:, 0]
            assert multipliers == pytest.approx([1, np.exp(-2 * np.pi * value)], abs=0.05)
    assert '"gain"' in error_of(hsde("analyze", "hopf.run", "--vary", "gian=0:1", expect=2))
    assert "FROM:TO" in error_of(hsde("analyze", "hopf.run", "--vary", "gain=1", expect=2))


def test_an_unstable_linear_drift_gets_a_notice():
    time = np.arange(100) * 0.1
    values = np.exp(0.3 * time) + 0.05 * np.random.default_rng(0).normal(size=100)
    np.savetxt("growth.dat", np.c_[time, values])
    settings = {"model.drift.kind": "linear", "model.observation.log_scale": []}
    assert "double in 2.3" in hsde("fit", "growth.dat", settings=settings).stderr
