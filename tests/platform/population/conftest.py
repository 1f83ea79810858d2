from tests.support.deaths import buckets, colony_with_ada

__all__ = ["buckets", "colony_with_ada"]
