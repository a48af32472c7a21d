"""Until the widgets have moved."""
