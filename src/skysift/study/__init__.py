"""The study of Segal et al. (2019), on any labelled cutouts."""
