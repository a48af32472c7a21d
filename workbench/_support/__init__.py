"""Plumbing that every layer shares: summaries, packing, executors and files."""
