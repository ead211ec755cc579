"""Generators of the manual's references and pictures."""
