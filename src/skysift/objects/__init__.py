"""The objects behind a table's rows: their outlines, their components, and the rows that share one."""
