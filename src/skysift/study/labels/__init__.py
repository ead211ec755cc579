"""Reading a table of labels and matching it to cutouts."""
