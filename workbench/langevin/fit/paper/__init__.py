"""The regression of Morash and Brillinger."""
