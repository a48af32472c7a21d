"""What is measured on a recording before any stroke is fitted."""
