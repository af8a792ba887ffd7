"""The chunked map, and the progress bar."""

import io
import sys

import jax
import numpy as np
import pytest
from helpers import assert_close, latent_data

import jaxpls
from jaxpls._backend import progress
from jaxpls._backend.chunks import Pooled, map_chunks


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("most", [1, 3, 7])
@pytest.mark.parametrize("how", [{}, {"equal": True}, {"n_threads": 2}, "traced"], ids=str)
def test_every_item_is_kept_and_summed_once(how, most):
    def run(items, **options):
        return map_chunks(lambda a, is_new: Pooled(-a, (a * is_new).sum()), items, most, **options)

    items = np.arange(7, dtype=np.float32)
    kept, summed = jax.jit(run)(items) if how == "traced" else run(items, **how)
    assert_close(kept, -items)
    assert summed == 21


@pytest.mark.parametrize(
    ("stream", "quiet_seconds", "shown"),
    [(Terminal, 0, True), (Terminal, 600, False), (io.StringIO, 0, False)],
    ids=["long", "short", "redirected"],
)
def test_bar_shows_only_on_long_watched_runs(monkeypatch, stream, quiet_seconds, shown):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet_seconds)
    jaxpls.nested_cross_validate(*latent_data(), 2)
    assert ("/5" in sys.stderr.getvalue()) == shown


def test_only_the_outer_loop_has_a_bar_even_after_an_error(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "QUIET_SECONDS", -1)
    with pytest.raises(ZeroDivisionError):
        progress.map_with_progress(lambda item: 1 / item, [1, 2, 0])
    sums = progress.map_with_progress(
        lambda _: sum(progress.map_with_progress(abs, range(7))), "abc"
    )
    assert sums == [21] * 3
    assert "/3" in sys.stderr.getvalue() and "/7" not in sys.stderr.getvalue()


@pytest.mark.parametrize(
    "kind", [np.asarray, pytest.param(jax.numpy.asarray, marks=pytest.mark.slow)], ids=["np", "jax"]
)
@pytest.mark.parametrize("route", ["covariance"], indirect=True)
def test_a_fold_that_is_refitted_is_pooled_once(kind, route):
    X, Y = latent_data()
    X[4, 0] = 1e9  # The fold without this row cancels on all but the last route.
    refits = [jaxpls.fit(np.delete(X, row, 0), np.delete(Y, row, 0), 2).coef for row in range(30)]
    with jax.enable_x64(True):
        error = np.asarray(jaxpls.jackknife(kind(X), kind(Y), 2).coef.standard_error)
    assert_close(error, np.std(refits, axis=0) * 29**0.5)
