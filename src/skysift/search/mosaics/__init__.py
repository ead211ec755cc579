"""Searching mosaics tile by tile, and merging the rows of those that overlap."""
