"""The work on each object's own pixels: its surroundings, its outline and its reliability."""
