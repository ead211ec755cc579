"""Scoring sets of cutouts in batches."""
