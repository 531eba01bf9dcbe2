"""The solvers that fit a classifier to states, most of them compiled."""
