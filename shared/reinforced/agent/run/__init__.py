"""What a run keeps beside its learning: its score, its checkpoints and copies of its policy."""
