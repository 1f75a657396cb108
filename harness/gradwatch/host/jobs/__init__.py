"""One function for each command, from typed options to typed results. None of them prints."""
