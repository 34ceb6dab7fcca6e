"""Tests of what the model assumes, on its residuals. Each gives a headline and advice if it fails.

A test fails if the departure is both large enough to matter and far beyond chance.
"""

from collections.abc import Iterator

import numpy as np

from .residuals import normal_scores
from .run import Floats, Run

BEYOND_CHANCE = 4  # standard errors
LEAST_CORRELATION = 0.15
LEAST_EXCESS = 1.4  # of a variance, either way
LEAST_VALUES = 30
OUTERMOST = 2 / 257  # the chance that a value lies beyond all 256 paths

Failures = Iterator[tuple[str, str]]


def correlation(first: Floats, second: Floats) -> float:
    """Of the pairs that are there; 0 unless it counts."""
    both = np.isfinite(first) & np.isfinite(second)
    if both.sum() < LEAST_VALUES or not first[both].std() or not second[both].std():
        return 0
    found = float(np.corrcoef(first[both], second[both])[0, 1])
    return found if abs(found) > max(LEAST_CORRELATION, BEYOND_CHANCE / both.sum() ** 0.5) else 0


def spread(run: Run, levels: Floats, scores: Floats) -> Failures:
    count = len(scores)
    outside = np.mean(np.abs(2 * levels - 1) > 1 - OUTERMOST)
    central = np.mean(np.abs(2 * levels - 1) < 0.5)
    variance = float(np.mean(scores**2))
    chance = BEYOND_CHANCE * (OUTERMOST / count) ** 0.5
    if outside > OUTERMOST + max(OUTERMOST, chance) and central > 0.47:
        law = "negative_binomial" if run.has_counts else "student_t"
        yield (
            "The tails are heavier than the model's.",
            f"{outside:.1%} of the values lie beyond all that it simulates for them, where "
            f"{OUTERMOST:.1%} should."
            + (f' Try model.observation.kind = "{law}".' if run.law != law else ""),
        )
    elif abs(np.log(variance)) > max(np.log(LEAST_EXCESS), BEYOND_CHANCE * (2 / count) ** 0.5):
        wider = variance > 1
        remedy = ' Try model.observation.kind = "negative_binomial".'
        yield (
            f"The values scatter {'more' if wider else 'less'} than the model expects.",
            f"The residuals have a variance of {variance:.2g}, and not 1, so its bands for the "
            f"next row are too {'narrow' if wider else 'wide'}."
            + (remedy if wider and run.law == "poisson" else ""),
        )


def noise_and_level(run: Run, scores: Floats, medians: Floats) -> Failures:
    found = [correlation(np.abs(z), level) for z, level in zip(scores.T, medians.T, strict=True)]
    worst = int(np.argmax(np.abs(found)))
    if found[worst]:
        yield (
            f"The noise of {run.channels[worst]} depends on its level.",
            f"The bands are too narrow where it is {'high' if found[worst] > 0 else 'low'}, and "
            'too wide elsewhere. Try model.diffusion.kind = "neural", or another '
            "model.observation.log_scale.",
        )


def memory(scores: Floats, trial: Floats) -> Failures:
    found = []
    for lag in range(1, 11):
        within = trial[lag:] == trial[:-lag]
        found.append(correlation(scores[lag:][within].ravel(), scores[:-lag][within].ravel()))
    worst = int(np.argmax(np.abs(found)))
    if found[worst]:
        yield (
            "The residuals are correlated in time.",
            f"At a lag of {worst + 1} row(s) the correlation is {found[worst]:.2f}, so the past "
            "tells more than the model uses. Try more states, a deeper model.memory, or a cycle "
            "in model.periods.",
        )


def failed_assumptions(run: Run) -> Failures:
    if run.left_out("residuals.h5"):
        return
    with run.computed("residuals.h5") as file:
        levels, medians, trial = (file[name][:] for name in ("level", "median", "trial"))
    seen = np.isfinite(levels)
    if seen.sum() < LEAST_VALUES:
        return
    scores = normal_scores(levels)
    yield from spread(run, levels[seen], scores[seen])
    yield from noise_and_level(run, scores, medians)
    yield from memory(scores, trial)
