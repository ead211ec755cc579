"""Measurements of one outlined object: pixels and a mask in, numbers out."""
