"""The formula language: one tree, and the walks over it."""
