"""Matching a run's objects with catalogues: known objects, and likely hosts."""
