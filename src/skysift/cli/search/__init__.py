"""The commands that run a search, with the runner and the summary that they share."""
