"""The figures that the page gives as text."""

import csv
import io
import re
from dataclasses import dataclass

from .run import Run
from .skill import BASELINES

MOST_ROWS = 300


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def number(value: float | None) -> str:
    return "none" if value is None else f"{value:.4g}"


LAWS = {
    "gaussian": "Gaussian noise",
    "student_t": "heavy-tailed noise",
    "poisson": "Poisson counts",
    "negative_binomial": "negative binomial counts",
    "binomial": "binomial counts",
}


def few(values: list[float]) -> str:
    if len(values) > 6:
        return f"{min(values):.3g} to {max(values):.3g}"
    return ", ".join(f"{value:.3g}" for value in values)


def facts(run: Run) -> dict[str, str]:
    start, split, end = run.trial_rows.sum(axis=0)
    transform = "" if run.transform == "none" else f"; {run.transform} transform"
    found = {
        "Data": f"{len(run.trial_rows):,} trial(s) of {len(run.channels):,} channel(s); "
        f"{split - start:,} rows fitted and {end - split:,} held out{transform}",
        "Model": f"{run.states} state(s), a {run.setting('model.drift.kind')} drift, and "
        f"{LAWS[run.law]}",
    }
    if run.state_names:
        found["Model"] = "your equations"
    if run.fit_id:
        found["Fit"] = run.fit_id
    if run.summary.get("candidates"):
        found["Chosen"] = run.summary["model"]
    if summary := run.summary:
        found["Training"] = "{steps:,} steps in {seconds:.1f} s on {ranks} rank(s)".format(
            **summary
        )
        if None not in (summary["nelbo"], summary["nelbo_se"]):
            found["nELBO"] = "{nelbo:,.2f} ± {nelbo_se:,.2f} nats".format(**summary)
        for key, name in (("noise", "Noise"), ("diffusion", "Diffusion of the states")):
            if summary[key]:
                found[name] = few(summary[key])
    if run.scores.get("log_score") is not None:
        rows = "training" if run.scores["source"] == "training" else "held-out"
        found["Log score"] = (
            f"{run.scores['log_score']:.3f} nats a value, on {run.scores['rows']:,} {rows} rows"
        )
    return found


def candidates(run: Run) -> list[Table]:
    """The linear models by their criterion, and then those that met on held-out rows."""
    found = []
    for held_out, score in ((False, "penalised -log p(y)"), (True, "CRPS on held-out rows")):
        entries = [c for c in run.summary.get("candidates", []) if c["held_out"] == held_out]
        if rows := [[c["name"], str(c["states"]), number(c["score"])] for c in entries]:
            note = (
                " A larger model must lead by more than chance. The fit held these rows "
                "out only to choose; the unit is a channel's spread."
            )
            found.append(
                Table(["model", "states", score], rows, "Lower is better." + note * held_out)
            )
    return found


def forecast_scores(run: Run) -> Table | None:
    forecast = run.scores.get("forecast", {})
    rows = []
    for method, name in {"model": "the model", **BASELINES}.items():
        if scores := forecast.get(method):
            coverage = "none" if scores["coverage"] is None else f"{scores['coverage']:.0%}"
            rows.append([name, number(scores["squared_error"]), number(scores["crps"]), coverage])
    return (
        Table(["forecast by", "squared error", "CRPS", "in the 90% band"], rows) if rows else None
    )


def coefficients(run: Run) -> Table | None:
    """Of equations.csv, which only some runs have."""
    lines = list(csv.DictReader(io.StringIO(run.computed_text("equations.csv"), newline="")))
    if not lines:
        return None

    def shown(column: str, cell: str) -> str:
        if column in ("coefficient", "low", "high"):
            return cell and number(float(cell))
        return re.sub(r"^'(?=[-=+@\t\r])", "", cell)  # the file's guard against spreadsheets

    rows = [[shown(*entry) for entry in line.items()] for line in lines[:MOST_ROWS]]
    note = f"The first {len(rows)} of the {len(lines):,} rows of equations.csv."
    return Table(list(lines[0]), rows, note if len(rows) < len(lines) else "")
