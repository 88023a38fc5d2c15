"""Metrics against labels."""
