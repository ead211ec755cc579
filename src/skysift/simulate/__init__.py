"""Seeded skies with known objects."""
