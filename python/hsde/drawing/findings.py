"""What looks wrong with a fit, in plain words. docs/report.md lists the thresholds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .assumptions import failed_assumptions
from .run import Run, floats
from .skill import BASELINES

LATE_FALL = 0.1  # nats a value, over a fifth of the steps
LOOSE_GAP = 0.1  # nats a value
LEAST_NOISE = 0.01  # of the channel's standard deviation
LEAST_DIFFUSION = 0.003  # of the state's standard deviation, over a typical gap
LOSING_RATIO = 1.02  # of the CRPS
LEAST_COVERAGE = 0.75  # of the 90% band


@dataclass(frozen=True)
class Finding:
    headline: str
    advice: str


def listed(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def is_learned(run: Run, part: str) -> bool:
    return not {part, part.split(".")[0]} & set(run.setting("model.fixed", []))


def late_fall(run: Run) -> float:
    """Of the loss, in nats a value, over the last stretch in which Adam's rate was high.

    Later, a falling rate levels any loss off.
    """
    losses = run.losses[np.isfinite(run.losses)]
    if len(losses) < 10:
        return np.inf
    tenths = [part.mean() for part in np.array_split(losses, 10)]
    last = 9 if run.setting("train.schedule") == "constant" else 4
    return float(
        (tenths[last - 2] - tenths[last]) / run.summary["observations"] / len(run.channels)
    )


def convergence(run: Run) -> Iterator[Finding]:
    headline = "The fit has not converged."
    if not run.summary:
        yield Finding(
            "The fit may not have finished.",
            "There is no summary.json beside results.h5: training is going on, or was cut off.",
        )
    elif run.summary["status"] != "finished":
        yield Finding(headline, "It was stopped. Run the same command again with --resume.")
    elif run.summary["converged"] is False:
        yield Finding(
            headline,
            f"The loss had not levelled off after {run.summary['steps']:,} steps. Fit again with a "
            "larger train.steps.",
        )
    elif not run.summary["steps"]:
        if not run.results["internal/inferred"][()]:
            yield Finding("The model is not trained.", "Fit again without train.steps = 0.")
    elif run.summary["converged"] is None and late_fall(run) > LATE_FALL:
        yield Finding(
            "The fit has probably not converged.",
            f"The loss was still falling well into the {run.summary['steps']:,} steps. Fit again "
            "with a larger train.steps, or without it.",
        )


def loose_bound(run: Run) -> Iterator[Finding]:
    gap, error = floats([run.scores.get("bound_gap"), run.scores.get("bound_gap_se")])
    if gap > 3 * error and gap > LOOSE_GAP * run.scores["values"]:
        stalled = not run.scores["inference_converged"]
        yield Finding(
            "The bound may be loose." if stalled else "The bound is loose.",
            f"Training minimises a bound that lies {gap / run.scores['values']:.2g} nats a value "
            "above the model's true loss, which can bias the noise and the diffusion. Try more "
            'steps, a shorter posterior.max_length, or posterior.covariance = "full".'
            + (" Part of that gap is from inference that ran out of steps." if stalled else ""),
        )


def collapse(run: Run) -> Iterator[Finding]:
    if run.state_names:
        return  # The equations say where there is noise.
    if run.is_structured:
        return  # Most of its states have no noise of their own, and its memory may stand for noise.
    model, units = run.results["model"], run.results["internal/units"]
    if not run.has_counts and is_learned(run, "observation.noise"):
        noise = model["observation/noise"][:] / units["channel_scale"][:]
        if names := [run.channels[d] for d in np.flatnonzero(noise < LEAST_NOISE)]:
            yield Finding(
                f"The noise has collapsed in {listed(names)}.",
                "The model takes these values as exact. That is right for a simulation. If they "
                "are measured, give model.observation.noise and name it in model.fixed.",
            )
    if is_learned(run, "diffusion.scale"):
        step = np.linalg.norm(model["diffusion/scale"][:], axis=1) * np.sqrt(units["time"][()])
        means = run.results["posterior/latent_mean"]
        still = np.flatnonzero(
            step < LEAST_DIFFUSION * means[:: 1 + len(means) // 4096].std(axis=0)
        )
        if states := [str(k + 1) for k in still]:
            yield Finding(
                f"The diffusion has collapsed in state {listed(states)}.",
                "The model takes that motion as deterministic. If it is not, the forecast bands "
                "are too narrow: give model.diffusion.scale and name it in model.fixed.",
            )


def forecasts(run: Run) -> Iterator[Finding]:
    if reason := run.left_out("scores.json"):
        yield Finding("The model could not be scored.", reason)
    if not (forecast := run.scores.get("forecast")):
        return
    if forecast["diverged"]:
        yield Finding(
            "Some forecasts run away.",
            f"{forecast['diverged']:,} of {forecast['paths'] * forecast['origins']:,} paths "
            'diverged. The drift "neural" keeps paths near the data.',
        )
    crps, coverage = floats([forecast["model"]["crps"], forecast["model"]["coverage"]])
    rivals = [(forecast.get(key, {}).get("crps"), name) for key, name in BASELINES.items()]
    best, name = min((rival for rival in rivals if rival[0] is not None), default=(np.inf, ""))
    if crps > LOSING_RATIO * best:
        yield Finding(
            "The model loses to a baseline.",
            f"Its forecasts have an error (CRPS) of {crps:.3g}, and {name} has {best:.3g}. Try "
            "more steps or a simpler model.drift.kind. With few scored rows, it may be chance.",
        )
    if coverage < LEAST_COVERAGE:
        yield Finding(
            "The forecast bands are too narrow.",
            f"The 90% bands hold only {coverage:.0%} of the scored values. Allow for more "
            "uncertainty than they show.",
        )


def assumptions(run: Run) -> Iterator[Finding]:
    return (Finding(*failure) for failure in failed_assumptions(run))


def findings(run: Run) -> list[Finding]:
    checks = (convergence, loose_bound, collapse, forecasts, assumptions)
    return [finding for check in checks for finding in check(run)]
