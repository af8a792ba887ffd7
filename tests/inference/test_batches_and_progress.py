"""Pooling and overlapping batches, and the progress bar."""

import io
import sys

import jax
import numpy as np
import pytest
from helpers import assert_close, latent_data

import jaxpls
from jaxpls._resampling import eager, progress
from jaxpls._resampling.batches import Pooled, in_batches


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_padding_is_left_out_of_pooled_sums():
    items = np.arange(7, dtype=np.float32)
    kept, sums = jax.jit(lambda a: in_batches(lambda b: Pooled(-b, b), a, 3, pools=True))(items)
    assert_close(kept, -items)
    assert_close(sums, [21, 91])


@pytest.mark.parametrize(
    ("stream", "quiet_seconds", "shown"),
    [(Terminal, 0, True), (Terminal, 600, False), (io.StringIO, 0, False)],
    ids=["long", "short", "redirected"],
)
def test_bar_shows_only_on_long_watched_runs(monkeypatch, stream, quiet_seconds, shown):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet_seconds)
    jaxpls.permutation_test(*latent_data(), 2, 99)
    assert ("/5" in sys.stderr.getvalue()) == shown


def test_only_the_outer_loop_has_a_bar_even_after_an_error(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "QUIET_SECONDS", -1)
    with pytest.raises(ZeroDivisionError):
        progress.map_with_progress(lambda item: 1 / item, [1, 0])
    sums = progress.map_with_progress(
        lambda _: sum(progress.map_with_progress(abs, range(7))), "abc"
    )
    assert sums == [21] * 3
    assert "/3" in sys.stderr.getvalue() and "/7" not in sys.stderr.getvalue()


@pytest.mark.parametrize(("method", "expected"), [(jaxpls.Canonical(), 1), (jaxpls.CCA(0.1), 0)])
@pytest.mark.parametrize("route", ["data"], indirect=True)
def test_batches_overlap_unless_they_call_lapack(method, expected, route, monkeypatch):
    overlapped, calls = eager.overlapped, []
    monkeypatch.setattr(eager, "overlapped", lambda *a: calls.append(a) or overlapped(*a))
    with jax.default_device(jax.devices("cpu")[0]):
        jaxpls.cross_validate(*latent_data(), 2, cv="loo", method=method)
    assert len(calls) == expected


@pytest.mark.parametrize("kind", [np.asarray, jax.numpy.asarray])
@pytest.mark.parametrize("route", ["covariance"], indirect=True)
def test_a_fold_that_is_refitted_is_pooled_once(kind, route):
    X, Y = latent_data()
    X[4, 0] = 1e9  # The fold without this row cancels on all but the last route.
    refits = [jaxpls.fit(np.delete(X, row, 0), np.delete(Y, row, 0), 2).coef for row in range(30)]
    with jax.enable_x64(True):
        error = np.asarray(jaxpls.jackknife(kind(X), kind(Y), 2).coef.standard_error)
    assert_close(error, np.std(refits, axis=0) * 29**0.5)
