"""A model pod's init container: puts the weights in place, and proves that they are the pinned ones."""
