"""Find cases for the words that a user has."""
