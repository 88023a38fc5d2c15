"""Joins the stages, for one recording or many."""
