import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from support import PENGUINS, assert_exact, generated

import treegen
from treegen.estimators import BoostedClassifier, BoostedRegressor, TreeClassifier, TreeRegressor


@pytest.mark.parametrize(
    "kind", [TreeClassifier, TreeRegressor, BoostedClassifier, BoostedRegressor]
)
def test_scikit_learns_own_checks(kind):
    results = check_estimator(kind(), on_fail=None, on_skip=None)
    assert len(results) > 50
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("estimator", [TreeClassifier(), BoostedClassifier(n_trees=10)])
def test_a_search_over_a_raw_frame_exports(estimator):
    x = pd.read_csv(PENGUINS)
    y = x.pop("species")
    search = GridSearchCV(estimator, {"max_leaves": [2, 8]}, cv=3).fit(x, y)
    assert search.score(x, y) > 0.95
    assert list(map(generated(search)["predict"], x.to_dict("records"))) == list(search.predict(x))
    assert_exact(search.best_estimator_, x)


@pytest.mark.parametrize("estimator", [TreeRegressor(), BoostedRegressor()])
def test_in_a_pipeline(estimator):
    x, y = load_diabetes(return_X_y=True)
    assert (
        make_pipeline(StandardScaler(), estimator).fit(x[:300], y[:300]).score(x[300:], y[300:])
        > 0.2
    )


def test_an_unfitted_estimator_is_refused():
    with pytest.raises(treegen.TreegenError, match=r"[Ff]it"):
        treegen.export(TreeClassifier(), "c")
