"""Stamps, stretches, thumbnails and plots."""
