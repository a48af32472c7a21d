"""Where `storage` looks for the class."""

from workbench.ktt.compare import PrimitiveComparison

__all__ = ["PrimitiveComparison"]
