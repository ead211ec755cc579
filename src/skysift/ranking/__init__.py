"""Features, relevance and similarity: arrays in, orders out."""
