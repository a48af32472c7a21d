"""Which primitive describes the recordings best."""
