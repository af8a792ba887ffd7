import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data

import jaxpls

RULES = ["1se", "min", "q2_increment", "randomization"]
SEEDS = range(6)


def select(X, Y, rule="1se", **arguments):
    return jaxpls.select_n_components(X, Y, 6, rule=rule, **arguments)


@pytest.mark.parametrize("seed", SEEDS)
def test_min(seed):
    choice = select(*latent_data(seed=seed), "min")
    assert choice.n_components == choice.cv.q2_scaled_total.argmax()


@pytest.mark.parametrize("seed", SEEDS)
def test_one_standard_error(seed):
    choice = select(*latent_data(seed=seed))
    loss, best = choice.cv.loss, choice.cv.loss.argmin()
    within = np.flatnonzero(loss <= loss[best] + choice.cv.loss_standard_error[best])
    assert choice.n_components == within[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_q2_increment(seed):
    choice = select(*latent_data(seed=seed), "q2_increment")
    q2, chosen = choice.cv.q2_scaled_total, choice.n_components
    assert q2[chosen:].max() < q2[chosen] + 0.01
    assert q2[chosen] > q2[:chosen].max()


@pytest.mark.parametrize("seed", SEEDS)
def test_randomization_agrees_with_a_longer_run_of_sign_flips(seed):
    X, Y = latent_data(seed=seed)
    choice = select(X, Y, "randomization", n_repeats=1)
    losses = ((choice.cv.predictions - Y) ** 2 / Y.var(axis=0)).sum(axis=2)
    excess = losses - losses[losses.sum(axis=1).argmin()]
    signs = np.random.default_rng(0).choice([-1, 1], (20000, 30))
    p_values = (signs @ excess.T >= excess.sum(axis=1)).mean(axis=0)
    # With 999 flips, a p-value near 0.01 has a standard error of 0.003.
    assert p_values[choice.n_components] > 0.003
    assert (p_values[: choice.n_components] < 0.02).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_randomization_counts_replicates_as_one_row(seed):
    X, Y = latent_data(n=20, seed=seed)
    rows = np.arange(20).repeat(6)
    single = select(X, Y, "randomization", cv="loo").n_components
    for arguments in {"cv": "loo", "groups": rows}, {"cv": rows}:
        assert select(X[rows], Y[rows], "randomization", **arguments).n_components == single


@pytest.mark.parametrize("n_groups", [6, 20])
def test_randomization_finds_no_components_in_replicated_noise(n_groups):
    groups, counts = np.arange(n_groups).repeat(10), []
    for seed in range(40):
        table = np.random.default_rng(seed).standard_normal((n_groups, 31))[groups]
        arguments = {"groups": groups, "n_repeats": 2, "rule": "randomization"}
        choice = jaxpls.select_n_components(table[:, 1:], table[:, 0], 2, **arguments)
        counts.append(choice.n_components)
    assert np.count_nonzero(counts) <= 1


def test_randomization_finds_components_in_a_few_batches():
    X, Y = latent_data(n=60)
    assert select(X, Y, "randomization", groups=np.arange(60) // 15, cv="loo").n_components > 1


def test_a_selection_as_a_frame():
    choice = select(*latent_data())
    frame = choice.to_frame()
    assert list(frame) == ["rmsecv_total", "q2_total", "loss", "loss_standard_error", "chosen"]
    assert frame.index[frame["chosen"]].tolist() == [choice.n_components]
    assert_close(frame["loss"], choice.cv.loss)
    assert_close(choice.to_frame("q2"), choice.cv.q2)
    assert choice.to_frame(backend="polars").columns[0] == "n_components"


def test_the_model_is_refitted_on_all_rows_with_the_options():
    X, Y = latent_data()
    options = {"scale": False, "sample_weight": np.resize([1, 2, 3], 30)}
    choice = select(X, Y, **options)
    assert type(choice.n_components) is int
    assert_close(choice.model.coef, textbook.fit(X, Y, choice.n_components, **options).coef)
    assert_close(choice.cv.press, jaxpls.cross_validate(X, Y, 6, n_repeats=10, **options).press)


def test_given_folds_are_not_repeated():
    assert select(*latent_data(), cv=np.arange(30) % 5).cv.n_folds == 5


@pytest.mark.parametrize("rule", RULES)
def test_the_choice_ignores_the_units_of_scaled_targets(rule):
    for seed in SEEDS:
        X, Y = latent_data(seed=seed)
        choices = {select(X, Y * unit, rule).n_components for unit in (1, [1e6, 1], [1e-6, 3])}
        assert len(choices) == 1
