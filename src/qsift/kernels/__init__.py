"""Quantum kernels: feature maps, states, SVM solvers and the classifier."""
