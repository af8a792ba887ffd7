import numpy as np
import pytest
from helpers import latent_data

import jaxpls

X, Y = latent_data()
X_NAMES = ["cost $", "a<b", 'say "x"', "it's", "température", "$x$", "R&D", "<b>"]
Y_NAMES = ["goût <1>", "$y$"]


def table(result):
    return [line.split() for line in str(result).splitlines()]


def test_a_model():
    model = jaxpls.fit(X, Y, 3)
    heading, _, *rows, vip = table(model)
    assert " ".join(heading) == "PLSModel: Regression, 8 features, 2 target(s), 3 component(s)"
    expected = np.column_stack([range(4), model.r2x, model.r2y, model.r2y_per_column])
    np.testing.assert_allclose(np.array(rows, float), expected, rtol=0, atol=5e-4)
    assert vip[:3] == ["Highest", "VIP:", f"x{model.vip.argmax()}"]


def test_a_model_says_when_the_data_ran_out():
    assert "supports 2 component(s)" in str(jaxpls.fit(np.tile(X[:, :2], 4), Y, 4))


def test_a_model_without_components():
    assert table(jaxpls.fit(X, Y, 0))[2:] == [["0", "0.000", "0.000", "0.000", "0.000"]]


def test_cross_validation():
    result = jaxpls.cross_validate(X, Y, 6)
    assert str(result).startswith("Cross-validation: 30 rows, 5 folds\n")
    printed = np.array(table(result)[2:], float)
    expected = [range(7), result.rmsecv_total, result.q2_total, result.q2_scaled_total, result.q2]
    np.testing.assert_allclose(printed, np.column_stack(expected), rtol=5e-4, atol=5e-4)
    assert len({len(line) for line in str(result).splitlines()[1:]}) == 1


def test_a_selection_says_when_to_try_more_components():
    exact = X @ np.arange(16.0).reshape(8, 2) ** 2
    assert "larger max_components" in str(jaxpls.select_n_components(X, exact, 5))
    assert "larger max_components" not in str(jaxpls.select_n_components(X, exact, 8))


def test_names_are_shown_as_typed():
    pd = pytest.importorskip("pandas")
    choice = jaxpls.select_n_components(
        pd.DataFrame(X, columns=X_NAMES), pd.DataFrame(Y, columns=Y_NAMES), 6
    )
    for result in choice, choice.cv, choice.model:
        assert all(name in str(result) for name in Y_NAMES)
        assert "goût &lt;1&gt;" in result._repr_html_()
        assert "<1>" not in result._repr_html_()
    assert all(X_NAMES[j] in str(choice.model) for j in np.argsort(choice.model.vip)[-5:])
