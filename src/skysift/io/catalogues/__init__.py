"""Catalogues and their position columns."""
