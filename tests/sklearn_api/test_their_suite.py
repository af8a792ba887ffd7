"""scikit-learn's own installed PLS tests, with our classes in place of its four."""

import runpy
from functools import partial
from pathlib import Path
from unittest import mock

import pytest
import sklearn.cross_decomposition

import jaxpls.sklearn

pytestmark = pytest.mark.slow

THEIR_FILE = Path(sklearn.cross_decomposition.__file__).parent / "tests" / "test_pls.py"
DELIBERATE_DIFFERENCES = {
    "test_convergence_fail": "there is no power iteration to run out of steps",
    "test_copy": "copy=False does not overwrite the caller's arrays",
    "test_pls_prediction": "intercept_ is the true intercept, not the mean of y",
}
OF_PRIVATE_FUNCTIONS = "test_singular_value_helpers", "test_svd_flip_1d"
# These expect, to six decimals, the weights at which the default `tol` stops the power iteration.
OF_UNCONVERGED_WEIGHTS = (
    "test_sanity_check_pls_canonical",
    "test_sanity_check_pls_canonical_random",
    "test_sanity_check_pls_regression",
    "test_sanity_check_pls_regression_constant_column_y",
)


@pytest.fixture
def global_random_seed():
    return 42


def load_their_tests(**classes):
    with mock.patch.multiple(sklearn.cross_decomposition, **classes):
        module = runpy.run_path(str(THEIR_FILE))
    assert module["PLSRegression"] is classes["PLSRegression"]
    return {name: test for name, test in module.items() if name.startswith("test_")}


def on_our_classes():
    names = "CCA", "PLSCanonical", "PLSRegression", "PLSSVD"
    tests = load_their_tests(**{name: getattr(jaxpls.sklearn, name) for name in names})
    reasons = DELIBERATE_DIFFERENCES | dict.fromkeys(OF_UNCONVERGED_WEIGHTS, "ours are converged")
    for name, test in tests.items():
        if name in reasons:
            yield name, pytest.mark.xfail(reason=reasons[name], strict=True)(test)
        elif name not in OF_PRIVATE_FUNCTIONS:
            yield name, test


globals().update(on_our_classes())


@pytest.mark.parametrize("name", OF_UNCONVERGED_WEIGHTS)
def test_scikit_learn_fails_these_too_once_it_converges(name):
    converged = {
        kind: partial(getattr(sklearn.cross_decomposition, kind), tol=1e-28, max_iter=100_000)
        for kind in ("PLSCanonical", "PLSRegression")
    }
    with pytest.raises(AssertionError, match="not almost equal to 6 decimals"):
        load_their_tests(**converged)[name]()
