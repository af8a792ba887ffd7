"""Choose variables with a selector, and find the error of doing so."""

from typing import Any, Unpack

import jax
import numpy as np

from .._backend.progress import map_with_progress
from .._inputs.checks import read_count
from .._inputs.options import Options
from .._inputs.placement import Mode
from .._inputs.schemes import read_random_state
from .._resampling.draws import as_generator
from .._results.rules import RuleName
from .._results.search_result import FeatureSelection
from ..selectors._base import Mask, Selector
from .cross_validation import default_max_components
from .outer_folds import Scheme, lay_out, validate
from .study import Trial, Yardstick, from_jax, read_study
from .subset_search import SubsetSearch


def select_features(
    X: Any,
    Y: Any,
    selector: Selector,
    max_components: int | None = None,
    *,
    cv: Any = 5,
    n_repeats: int = 1,
    outer_cv: Any = "auto",
    groups: Any = None,
    random_state: Any = 0,
    rule: RuleName = "1se",
    balanced: bool = False,
    **options: Unpack[Options],
) -> FeatureSelection:
    """Choose columns of X with `selector`, choose a count for them by `rule`, and fit that model.

    The error of the chosen columns is optimistic, so the whole search is repeated inside outer
    folds, whose error is `nested`. The other arguments are those of `tune`.

    Args:
        selector: One of `jaxpls.selectors`, such as `Intervals(20)`. It chooses among the columns
            that the steps leave, and whose `feature_weight` is above zero.
        random_state: Seeds the folds, and the selector's draws.
    """
    if not isinstance(selector, Selector):
        raise TypeError(
            f"selector must be an instance such as selectors.Intervals(20), not {selector!r}."
        )
    study = searched = read_study("select_features", X, Y, options, balanced)
    study.require_rule(rule)
    if not study.problem.options.method.describes_x:
        raise ValueError(
            "A Kernel model has similarities in place of columns, so a selector cannot choose for "
            'it. Compare subsets with tune and {"feature_weight": masks}.'
        )
    if not study.problem.columns_in_use.any():
        raise ValueError("feature_weight is zero for every column, which leaves none to choose.")
    if study.problem.mode is Mode.JAX and study.problem.backend != "jax":
        # Every step has other shapes, each of which JAX would compile for.
        searched = read_study("select_features", *from_jax(X, Y, options), balanced)
    folds = study.read_folds(cv, n_repeats, groups, random_state)
    if max_components is None:
        max_components = default_max_components(study.problem, folds)
    count = read_count("max_components", max_components, 1)
    study.problem.read_components("max_components", count, folds)
    layout = lay_out(searched, Scheme(cv, n_repeats, outer_cv, groups, random_state), folds, count)

    def choose(trial: Trial) -> Mask:
        generator = as_generator(read_random_state(random_state))
        search = SubsetSearch(searched.on(trial), trial, generator)
        return search.read_masks([selector.select(search)])[0] & search.available

    mask, keep = choose(layout.whole), study.problem.keep
    nested = frequency = None
    if layout.inner:
        masks = map_with_progress(choose, layout.inner)
        winners = (searched.with_weight(each) for each in masks)
        yardstick = Yardstick(is_capped=study.problem.options.method.is_robust)
        nested = validate(searched, layout, winners, rule, random_state, yardstick)
        nested = jax.tree.map(keep, nested)
        frequency = keep(np.mean(masks, axis=0, dtype=study.problem.dtype))
    choice = study.with_weight(mask).select(layout.whole, rule, random_state, Yardstick(), nested)
    return FeatureSelection(
        n_components=int(choice.n_components),
        model=choice.model,
        cv=choice.cv,
        nested=nested,
        frequency=frequency,
        rule=rule,
        mask=keep(mask),
        selector=repr(selector),
    )
