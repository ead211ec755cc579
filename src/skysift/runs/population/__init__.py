"""A run's objects as a population: their shape features, and the orders that follow from them."""
