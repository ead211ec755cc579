"""Cuts that select the complex candidates from their scores."""
