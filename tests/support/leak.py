"""Can a wrong step be spotted without reading it? Shared by a test and by benchmarks/generated.py."""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, KFold
from sklearn.preprocessing import StandardScaler


def scored_steps(problems):
    """The text, shape, label and family of each scored step, giving up aside."""
    rows = [
        (step, (len(step), len(step.split()), at, at / len(p.steps), len(p.steps)), label, p.extra["family"])
        for p in problems
        for at, (step, label, kind) in enumerate(zip(p.steps, p.labels, p.error_types, strict=True))
        if label is not None and kind != "no_solution"
    ]
    return tuple(np.array(column) for column in zip(*rows, strict=True))


def leak_auroc(texts, shapes, labels, families=None, *, characters=False):
    """AUROC of logistic regression on TF-IDF, length and position, over four folds of whole families if given."""
    options = {"analyzer": "char", "ngram_range": (2, 4)} if characters else {"token_pattern": r"\\?\w+|\S"}
    folds = KFold(4) if families is None else GroupKFold(4)
    scores = np.zeros(len(labels))
    for train, test in folds.split(texts, labels, families):
        words = TfidfVectorizer(**{"ngram_range": (1, 2), "min_df": 2} | options).fit(texts[train])
        features = sparse.hstack(
            [words.transform(texts), StandardScaler().fit(shapes[train]).transform(shapes)]
        ).tocsr()
        model = LogisticRegression(solver="liblinear", random_state=0).fit(features[train], labels[train])
        scores[test] = model.decision_function(features[test])
    return roc_auc_score(labels, scores)
