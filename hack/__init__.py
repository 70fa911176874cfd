"""Development tooling. None of it is part of the product."""
