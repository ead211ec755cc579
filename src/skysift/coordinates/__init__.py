"""WCS, celestial frames and beams."""
