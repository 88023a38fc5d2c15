"""Findings to events."""
