"""Single trees: ID3, C4.5 and CART."""

from treegen.errors import TreegenError
from treegen.kernels import Workers
from treegen.learn.dataset import Dataset, read_validation
from treegen.learn.options import Options, Prune, reject_unused
from treegen.learn.progress import Report, part
from treegen.learn.trees import pruning
from treegen.learn.trees.grower import grow
from treegen.learn.trees.grown import Grown
from treegen.learn.trees.purity import ENTROPY, GINI, SQUARED_ERROR
from treegen.learn.trees.raising import prune_by_confidence
from treegen.learn.trees.state import Rules
from treegen.model.model import Model

_DEFAULT_PRUNING: dict[str, Prune] = {"cart": "auto", "id3": "none", "c45": "confidence"}
# The options of each method. Setting one of them also selects the first method that takes it.
_PRUNING_OPTIONS: dict[tuple[str, ...], tuple[Prune, ...]] = {
    ("validation", "validation_fraction"): ("reduced-error", "pre"),
    ("confidence",): ("confidence",),
    ("folds", "ccp_alpha"): ("cost-complexity",),
}


def fit_tree(dataset: Dataset, options: Options, team: Workers, report: Report) -> Model:
    method, criterion = _method(dataset, options), _criterion(dataset, options)
    rules = _rules(dataset, options, method)

    def grow_on(rows: Dataset, progress: Report) -> Grown:
        return grow(rows, criterion, rules, team, progress)

    if method in ("pre", "reduced-error"):
        if options.validation is not None:
            held_out = read_validation(dataset, options)
        else:
            is_held = dataset.held_out(options.validation_fraction or 0.25, options.seed)
            dataset, held_out = dataset.take(~is_held), dataset.take(is_held)
        grown = grow_on(dataset, report)
        prune = pruning.prune_ahead if method == "pre" else pruning.prune_by_cost
        grown = prune(grown, pruning.held_out_errors(grown, held_out))
    elif method == "cost-complexity":
        folds, alpha = options.folds or 10, options.ccp_alpha
        if alpha is None:
            alpha = pruning.cross_validated_alpha(
                dataset,
                lambda rows, fold: grow_on(rows, part(report, fold, folds + 1)),
                folds,
                options.seed,
            )
            report = part(report, folds, folds + 1)
        grown = grow_on(dataset, report)
        costs = pruning.training_errors(grown, dataset) + alpha * grown.weight[0]
        grown = pruning.prune_by_cost(grown, costs)
    else:
        grown = grow_on(dataset, report)
        if method == "auto":
            grown = pruning.prune_by_evidence(grown, dataset)
        elif method == "confidence":
            grown = pruning.prune_by_cost(grown, pruning.training_errors(grown, dataset))
            confidence = options.confidence or 0.25
            grown = prune_by_confidence(grown, dataset, confidence, criterion == ENTROPY)
    return Model(
        features=dataset.features,
        trees=(grown.tree(bool(dataset.labels)),),
        base=(0.0,) * (len(dataset.labels) or 1),
        labels=dataset.labels,
        target=dataset.target,
        algorithm=options.algorithm,
        importances=grown.importances(len(dataset.features)),
    )


def _method(dataset: Dataset, options: Options) -> Prune:
    method = options.prune
    for names, methods in _PRUNING_OPTIONS.items():
        if method is None and any(getattr(options, name) is not None for name in names):
            method = methods[0]
        if method not in methods:
            reject_unused(options, names, f"prune set to {' or '.join(methods)}")
    if options.validation is not None:
        reject_unused(options, ("validation_fraction",), "no validation table")
    if options.ccp_alpha is not None:
        reject_unused(options, ("folds",), "no ccp_alpha")
    if method == "confidence" and not dataset.labels:
        raise TreegenError(
            "Confidence pruning needs classes. Set prune to auto or cost-complexity."
        )
    return method or _DEFAULT_PRUNING[options.algorithm]


def _criterion(dataset: Dataset, options: Options) -> int:
    if options.criterion and (options.criterion == "squared_error") == bool(dataset.labels):
        raise TreegenError(
            f"The criterion {options.criterion} does not suit {options.task}. Leave it out."
        )
    return GINI if options.criterion == "gini" else ENTROPY if dataset.labels else SQUARED_ERROR


def _rules(dataset: Dataset, options: Options, method: Prune) -> Rules:
    is_cart, is_c45 = options.algorithm == "cart", options.algorithm == "c45"
    ample = options.min_samples_leaf or (2 if is_c45 else 1)
    futile = pruning.fewest_rows_for_evidence(dataset) if method == "auto" else 0
    return Rules(
        is_multiway=not is_cart,
        by_gain_ratio=is_c45,
        charges_for_cuts=is_c45 or (is_cart and method == "auto"),
        charges_for_categories=is_cart and method != "none",
        max_depth=len(dataset) if options.max_depth is None else options.max_depth,
        max_leaves=options.max_leaves or 2**62,
        min_split=max(options.min_samples_split or 2, 2 * ample, futile),
        min_leaf=options.min_samples_leaf or 1,
        min_ample=ample,
        min_impurity=options.min_impurity or 0.0,
        min_gain=options.min_gain or 0.0,
    )
