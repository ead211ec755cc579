"""The image model: zero level, noise and beam, estimated from the pixels."""
