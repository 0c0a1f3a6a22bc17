"""Proposing formulas."""
