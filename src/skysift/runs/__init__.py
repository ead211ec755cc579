"""The run directory, its formats and its exports."""
