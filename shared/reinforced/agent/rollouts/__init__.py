"""Playing episodes: with compiled dynamics, or through Gymnasium."""
