"""Looking at candidates: the gallery, the review server and re-ranking."""
