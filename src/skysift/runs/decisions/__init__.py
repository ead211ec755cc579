"""Saved decisions to join two candidates or to detach a component, and the objects that result."""
