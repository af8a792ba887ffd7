import numpy as np
import pytest
from helpers import assert_close, latent_data
from sklearn.metrics import roc_auc_score, roc_curve

import jaxpls

X, Y = latent_data(n=60, q=1, noise=1.0)
X[30:] = X[:30]  # Rows in the same fold then tie.
FOLDS = np.arange(60) % 5
WEIGHT = np.arange(60) % 4.0


def classes(k):
    return np.digitize(Y[:, 0], np.quantile(Y[:, 0], [0.3, 0.8][: k - 1]))


def scores_of(result, count):
    targets = result.predictions[count].reshape(60, -1)
    return np.c_[1 - targets, targets] if targets.shape[1] == 1 else targets


@pytest.mark.parametrize("k", [2, 3])
def test_auc_is_the_weighted_mean_area_against_the_rest(k):
    codes = classes(k)
    result = jaxpls.cross_validate_classifier(X, codes, 3, cv=FOLDS, sample_weight=WEIGHT)
    expected = [
        roc_auc_score(np.eye(k)[codes], scores_of(result, count), sample_weight=WEIGHT)
        for count in (1, 2, 3)
    ]
    assert result.auc[0] == 0.5
    assert_close(result.auc[1:], expected)
    assert_close(result.to_frame("auc")["auc"], result.auc)


@pytest.mark.parametrize("k", [2, 3])
def test_each_class_has_its_curve(k):
    labels = np.array(["a", "b", "c"])[classes(k)]
    result = jaxpls.cross_validate_classifier(X, labels, 3, cv=FOLDS, sample_weight=WEIGHT)
    curves = result.roc(2)
    assert list(curves) == list(result.classes)
    for (label, curve), scores in zip(curves.items(), scores_of(result, 2).T, strict=True):
        false, true, levels = roc_curve(
            labels == label, scores, sample_weight=WEIGHT, drop_intermediate=False
        )
        assert_close(curve.false_positive_rate, false)
        assert_close(curve.true_positive_rate, true)
        assert_close(curve.thresholds[1:], levels[1:])
        assert curve.auc == pytest.approx(np.trapezoid(true, false))
    assert_close(result.roc(0)["a"].true_positive_rate, [0, 1])
    with pytest.raises(ValueError, match="at most 3"):
        result.roc(4)


def test_repeats_are_pooled_and_padding_is_left_out():
    codes = classes(2)
    result = jaxpls.cross_validate_classifier(X, codes, 2, cv=7, n_repeats=3)
    scores = result.fold_predictions[:, 2, :, 0][result.is_held]
    assert result.auc[2] == pytest.approx(roc_auc_score(codes[result.held[result.is_held]], scores))


def test_a_class_that_is_never_held_out_has_no_say():
    codes = classes(3)
    test = np.flatnonzero(codes < 2)[::3]
    result = jaxpls.cross_validate_classifier(X, codes, 2, cv=[(np.delete(range(60), test), test)])
    curves = result.roc(2)
    assert list(curves) == [0, 1]
    assert result.auc[2] == pytest.approx(np.mean([curve.auc for curve in curves.values()]))
