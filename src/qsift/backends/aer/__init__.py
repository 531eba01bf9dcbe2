"""Simulated shots and noise."""
