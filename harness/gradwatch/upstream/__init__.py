"""Published releases, environments outside the matrix, bisection and tracking."""
