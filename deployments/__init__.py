"""Schedules and serving."""
