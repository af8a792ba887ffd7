"""scikit-learn's `check_estimator`. It fits many shapes, so the whole of it is slow."""

import pytest
from sklearn.utils.estimator_checks import check_estimator, estimator_checks_generator

from jaxpls.sklearn import CCA, PLS, PLSDA, PLSSVD, PLSCanonical, PLSRegression

# The checks mostly have one target, which allows a symmetric method one component.
ESTIMATORS = [PLSRegression(), PLSCanonical(1), CCA(1), PLSSVD(1), PLS(), PLSDA()]

# These need no fit, or one that is refused before anything is compiled.
QUICK_CHECKS = {
    "check_complex_data",
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_estimator_sparse_tag",
    "check_estimators_empty_data_messages",
    "check_estimators_unfitted",
    "check_fit1d",
    "check_fit2d_1sample",
    "check_get_params_invariance",
    "check_mixin_order",
    "check_no_attributes_set_in_init",
    "check_parameters_default_constructible",
    "check_requires_y_none",
    "check_set_params",
    "check_transformers_unfitted",
    "check_valid_tag_types",
}


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_quick_checks(estimator):
    checks = {
        check.func.__name__: (instance, check)
        for instance, check in estimator_checks_generator(estimator)
    }
    for name in sorted(QUICK_CHECKS):
        instance, check = checks[name]
        check(instance)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_all_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
