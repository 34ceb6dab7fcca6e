"""What is shipped works: the decks, and the deck's reference."""

import re

import pytest
from harness import INPUTS, ROOT, hsde, losses, public_data, summary


@pytest.mark.parametrize("deck", sorted(INPUTS.glob("*.toml")), ids=lambda deck: deck.stem)
def test_deck_trains(deck):
    if public := re.search(r'\$HSDE_DATA_DIR/(.*)"', deck.read_text()):
        public_data(public[1])
    few_trials = {"data.holdout_trials": 0.98} if "lorenz" in deck.stem else {}
    few_rows = {"data.windows": [[0, 10]]} if "wake" in deck.stem else {}
    settings = {"train.steps": 30, "train.batch": 1, **few_trials, **few_rows}
    hsde("fit", deck, "--out", "run", ranks=2, settings=settings)
    if "equations" in summary("run")["model"]:  # their search may see only a part of the rows
        assert min(losses("run")) < losses("run")[0]
    else:  # the ladder starts the last fit of a linear model at its optimum
        assert summary("run")["candidates"] or summary("run")["nelbo"] < losses("run")[0]


def test_reference_lists_the_keys_that_the_program_reads():
    documented = re.findall(r"^\| `(\w+\.[\w.]+)` \|", (ROOT / "docs/deck.md").read_text(), re.M)
    known = re.findall(r'\{"([\w.]+)",', (ROOT / "src/deck/keys.cpp").read_text())
    assert sorted(documented) == sorted(known)
