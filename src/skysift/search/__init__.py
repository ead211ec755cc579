"""From images to a ranked table: tiles, cutouts, objects and the cut."""
