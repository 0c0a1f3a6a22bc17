"""Restore missing cells: find the formula, prove it on unseen rows, fill the table."""
