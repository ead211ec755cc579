"""The typed records that a search produces: its rows, objects, footprints and metadata."""
