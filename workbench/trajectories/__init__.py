"""The ragged dataset: building, selecting, preparing and measuring trajectories."""
