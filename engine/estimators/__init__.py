"""Regression for the holes that no formula reaches."""
