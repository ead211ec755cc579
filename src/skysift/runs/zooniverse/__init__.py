"""Zooniverse subjects, classifications and votes."""
