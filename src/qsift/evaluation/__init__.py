"""Metrics, classical baselines and plots."""
