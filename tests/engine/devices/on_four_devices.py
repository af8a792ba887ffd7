"""Tests that need four devices. The count is fixed at start-up, so `test_meshes.py` runs them."""

import re
from contextlib import nullcontext

import jax
import numpy as np
import pytest
from helpers import assert_close, latent_data
from jax.sharding import Mesh, NamedSharding

import jaxpls

X, Y = latent_data(4000, 12, 2)
COLLECTIVE = re.compile(
    r"= (\(.*?\)|\S+) (?:all-reduce|all-gather|all-to-all|collective-permute|reduce-scatter)"
)


def automatic_mesh():
    return Mesh(np.array(jax.devices()), "rows")


def explicit_mesh():
    return jax.make_mesh((4,), ("rows",))


def split(mesh, *arrays):
    return jax.device_put(arrays, NamedSharding(mesh, jax.P("rows")))


def assert_matches_one_device(mesh):
    weight = np.random.default_rng(0).integers(0, 3, len(X)).astype(float)
    rows, targets, weights = split(mesh, X, Y, weight)
    model = jaxpls.fit(rows, targets, 3, sample_weight=weights)
    assert_close(model.predict(rows), jaxpls.fit(X, Y, 3, sample_weight=weight).predict(X))
    result, expected = jaxpls.cross_validate(rows, targets, 3), jaxpls.cross_validate(X, Y, 3)
    for name in "rmsecv", "q2", "standard_error", "predictions":
        assert_close(getattr(result, name), getattr(expected, name))


def test_an_automatic_mesh_matches_one_device():
    assert_matches_one_device(automatic_mesh())


def test_an_explicit_mesh_matches_one_device():
    with jax.set_mesh(mesh := explicit_mesh()):
        assert_matches_one_device(mesh)


def test_leave_one_out_on_split_rows():
    result = jaxpls.cross_validate(*split(automatic_mesh(), X[:80], Y[:80]), 3, cv="loo")
    assert_close(result.predictions, jaxpls.cross_validate(X[:80], Y[:80], 3, cv="loo").predictions)


@pytest.mark.parametrize("mesh", [automatic_mesh, explicit_mesh])
def test_what_is_communicated_does_not_grow_with_the_rows(mesh):
    def both(X, Y):
        return jaxpls.fit(X, Y, 3).coef, jaxpls.cross_validate(X, Y, 3).q2

    def values_communicated(n):
        program = jax.jit(both).lower(*split(mesh(), *latent_data(n, 12, 2))).compile()
        shapes = re.findall(r"\[([\d,]*)\]", " ".join(COLLECTIVE.findall(program.as_text())))
        return sum(np.prod([int(size or 1) for size in shape.split(",")]) for shape in shapes)

    # Both sizes are large enough to take the same routes, one fold at a time.
    assert 0 < values_communicated(256_000) == values_communicated(512_000) < 8000


@pytest.mark.parametrize("mesh", [automatic_mesh, explicit_mesh])
def test_folds_are_spread_when_every_device_has_the_data(mesh):
    everywhere = jax.device_put((X[:200], Y[:200]), NamedSharding(mesh(), jax.P()))
    result = jaxpls.cross_validate(*everywhere, 3, cv=8)
    assert_close(result.rmsecv, jaxpls.cross_validate(X[:200], Y[:200], 3, cv=8).rmsecv)
    if mesh is automatic_mesh:  # An explicit mesh gets its results back on every device.
        assert len(result.held_out.press.addressable_shards[0].data) == 2


def test_resamples_on_a_mesh_match_one_device():
    everywhere = jax.device_put((X[:40], Y[:40]), NamedSharding(automatic_mesh(), jax.P()))
    found, expected = (
        jaxpls.permutation_test(*data, 2, 10).null for data in (everywhere, (X[:40], Y[:40]))
    )
    assert_close(found, expected)


@pytest.mark.parametrize("how", ["shard_map", "sharded grid", "set_mesh"])
def test_a_sweep_is_dealt_out_to_the_devices(how):
    def q2(power):
        return jaxpls.cross_validate(X[:30], Y[:30], 2, scale=power).q2_total

    mesh, powers, sweep = explicit_mesh(), np.linspace(0.1, 0.9, 8), jax.vmap(q2)
    if how == "shard_map":
        sweep = jax.shard_map(sweep, mesh=mesh, in_specs=jax.P("rows"), out_specs=jax.P("rows"))
    with jax.set_mesh(mesh) if how == "set_mesh" else nullcontext():
        found = jax.jit(sweep)(*split(mesh, powers))
    assert len(found.addressable_shards[0].data) == 2
    assert_close(found, [q2(power) for power in powers])
