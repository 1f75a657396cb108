"""Read and validate case files, without importing them."""
