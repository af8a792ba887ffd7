"""Wide, unscaled data is cross-validated as n x n."""

import numpy as np
import pytest
from helpers import assert_close, latent_data

import jaxpls
from jaxpls._engine import run


@pytest.mark.parametrize(
    ("noise", "first_column", "narrowed_width"), [(1, 1, 30), (1e-4, 1, 30), (1, 1e10, 9000)]
)
def test_narrowing_changes_no_prediction(noise, first_column, narrowed_width, monkeypatch):
    X, Y = latent_data(30, 9000, 2, noise=noise)
    X[:, 0] *= first_column
    options = {"scale": False, "feature_weight": np.linspace(1, 0, 9000)}
    run_eagerly, widths = run.run_eagerly, []

    def watched(job, *arguments):
        widths.append(job.x.shape[1])
        return run_eagerly(job, *arguments)

    monkeypatch.setattr(run, "run_eagerly", watched)
    result = jaxpls.cross_validate(X + 1e4, Y, 8, cv="loo", **options)
    assert widths == [narrowed_width]
    for row in 0, 7:
        model = jaxpls.fit(X + 1e4, Y, 8, sample_weight=np.arange(30) != row, **options)
        assert_close(result.predictions[:, row], model.predict_path(X[row] + 1e4), 1e-9)
