"""QFIS: the search over feature sets, its journal and its estimator."""
