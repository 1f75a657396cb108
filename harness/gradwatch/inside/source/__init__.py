"""Read the user's source code, for what a few steps of running it cannot show."""
