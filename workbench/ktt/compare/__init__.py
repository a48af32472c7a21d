"""Which primitive describes the recordings best."""

from workbench.ktt.compare.comparison import PrimitiveComparison, compare_primitives

__all__ = ["PrimitiveComparison", "compare_primitives"]
