"""The Kinematic Theory Transform: a movement as a sum of overlapping strokes."""
