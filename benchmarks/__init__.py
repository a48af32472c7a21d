"""Speed and accuracy, measured beside peers."""
