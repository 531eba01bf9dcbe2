"""Aer and IBM Runtime behind Qiskit's primitives."""
