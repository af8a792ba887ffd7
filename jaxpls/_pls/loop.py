"""The PLS algorithm: one loop for every method, route and array library.

The steps are those of Wold, Sjöström and Eriksson (2001). `guards` decides afterwards how many of
the components the data supported.
"""

from .. import kernels
from .._backend.arrays import AnyArray, namespace, vecdot, vecmat
from .._backend.loops import Index, for_each, is_last, with_entry
from .._routes.training_set import Factor, TrainingSet
from .guards import Components, review
from .method import Direction, Method, Record, State


def extract_components(method: Method, training: TrainingSet, count: int) -> Components:
    def add_component(index: Index, state: State) -> State:
        # Weights w and c.
        direction, memory = method.choose(training, state, index)
        # Scores t = Xw, and loadings p = X't / t't.
        x = training.x.extract(state.x, index, direction.x)
        # Loadings q = Y't / t't. Mode A regresses Y on its own scores u = Yc instead.
        y_loadings, y_covariances = training.regress_y(state.remainder, x)
        if method.deflates_y_by_own_scores:
            y = training.y.extract(state.y, index, direction.y)
        else:
            y = Factor(direction.y, y_loadings, None, x.variance, x.scores)
        x_factors, y_factors = state.x.with_component(index, x), state.y.with_component(index, y)

        # Deflation, X - tp' and Y - tq', as it changes Y'X.
        def deflate_cross(cross: AnyArray) -> AnyArray:
            cross = kernels.deflate(cross, y_covariances, x.loadings)
            if method.deflates_y_by_own_scores:
                cross = kernels.deflate(cross, y.loadings, vecmat(direction.y, cross))
            return cross

        remainder = state.remainder
        if not is_last(index, count):
            remainder = training.deflate(remainder, y, x_factors, index + 1, deflate_cross)
        record = _record(state.record, index, direction, y_covariances)
        return State(x_factors, y_factors, remainder, memory, record)

    start = _start(method, training, count)
    end = for_each(namespace(start.remainder.cross), count, add_component, start)
    return review(method, training, end)


def _start(method: Method, training: TrainingSet, count: int) -> State:
    remainder = training.start()
    xp, dtype, (*leading, q, _) = (
        namespace(remainder.cross),
        remainder.cross.dtype,
        remainder.cross.shape,
    )
    leading, each = tuple(leading), (*leading, count)
    if method.deflates_y_by_own_scores:
        y = training.y.no_factors(leading, count)
    else:
        y = Factor(
            xp.zeros((*each, q), dtype), xp.zeros((*each, q), dtype), None, xp.zeros(each, dtype)
        )
    record = Record(xp.zeros(each, dtype), xp.ones(each, bool), xp.ones(each, bool))
    memory = method.start(training, remainder, count)
    return State(training.x.no_factors(leading, count), y, remainder, memory, record)


def _record(record: Record, index: Index, direction: Direction, y_covariances: AnyArray) -> Record:
    _, weights, covariance, converged, resolved = direction
    covariance = vecdot(weights, y_covariances) if covariance is None else covariance
    return Record(
        with_entry(record.covariance, index, covariance),
        record.converged if converged is True else with_entry(record.converged, index, converged),
        record.resolved if resolved is True else with_entry(record.resolved, index, resolved),
    )
