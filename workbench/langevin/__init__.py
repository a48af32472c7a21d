"""Langevin equations with potential surfaces (Morash and Brillinger)."""
