"""Label switching, and the swaps that mustn't pass for it."""

import numpy as np
import pytest

from trivet.study import foreign
from trivet.study.posteriors import RIGHT, draw

MIXTURE, SHAPE = RIGHT["mixture"], (4, 2000)


def renumbered(draws, names=("mu", "sigma", "w")):
    return draws | {name: draws[name][..., [1, 2, 0]] for name in names}


def test_swapped_components_agree_and_the_sentence_says_how(rng, compare):
    result = compare(renumbered(draw(MIXTURE, *SHAPE, 0, rng)), draw(MIXTURE, *SHAPE, 0, rng))
    assert result.sentence.startswith("Agree, up to the labels of mu, sigma and w:")


def test_labels_may_switch_between_chains_and_within_them(rng, compare):
    for _ in range(4):  # the stickiest of these chains are too short for the usual resolution
        assert (
            compare(
                foreign.other_labels(MIXTURE, rng), draw(MIXTURE, 4, 5000, 0, rng), resolution=0.4
            ).verdict
            == "agree"
        )


@pytest.mark.parametrize("moved", [("mu", "sigma"), ("mu", "w")])
def test_components_with_each_others_parameters_disagree(moved, rng, compare):
    mine = renumbered(draw(MIXTURE, *SHAPE, 0, rng), moved)
    assert compare(mine, draw(MIXTURE, *SHAPE, 0, rng)).verdict == "disagree"


def two_components(rng, swapped):
    mu, p = rng.normal([-2, 2], 0.3, (*SHAPE, 2)), rng.beta(30, 70, SHAPE)
    z = 1.0 + (rng.random((*SHAPE, 5)) < [0.01, 0.1, 0.5, 0.9, 0.99])
    if swapped:
        mu, p, z = mu[..., ::-1], 1 - p, 3 - z
    return {"mu1": mu[..., 0], "mu2": mu[..., 1], "p": p, "z": z, "b": rng.normal([0, 5], 1, (*SHAPE, 2))}


def test_a_single_weight_and_allocations_follow_their_components(rng, compare):
    result = compare(two_components(rng, True), two_components(rng, False))
    assert result.sentence.startswith("Agree, up to the labels of mu*, p and z:")


def test_a_swap_with_no_sign_of_a_mixture_is_left_to_the_user(rng, compare):
    mine, theirs = ({"mu": rng.normal(means, 0.3, (*SHAPE, 2))} for means in ([2, -2], [-2, 2]))
    result = compare(mine, theirs)
    assert result.verdict == "inconclusive"
    assert "--exchangeable 'mu'" in result.sentence
    assert compare(mine, theirs, exchangeable="mu").verdict == "agree"


def test_swapped_coefficients_are_a_fault(rng, compare):
    mine, theirs = ({"beta": rng.normal(means, 0.3, (*SHAPE, 2))} for means in ([2, -2], [-2, 2]))
    result = compare(mine, theirs)
    assert (result.verdict, result.causes[0].id) == ("disagree", "names-swapped")


def test_overlapping_effects_are_not_components(rng, compare):
    mine, theirs = ({"theta": rng.normal(means, 1, (*SHAPE, 3))} for means in ([0, 0.5, 1], [0.5, 0, 1]))
    assert compare(mine, theirs).verdict == "disagree"


def test_modes_of_unequal_weight_are_not_labels(rng, compare):
    def modes(share):
        mu = rng.normal([-2, 2], 0.3, (*SHAPE, 2))
        return {"mu": np.where(rng.random((*SHAPE, 1)) < share, mu, mu[..., ::-1])}

    assert compare(modes(0.5), modes(0.7)).verdict == "disagree"
