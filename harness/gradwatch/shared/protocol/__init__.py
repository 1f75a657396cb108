"""What the host and a probe say to each other. Both sides import it, so Python 3.6 and newer."""
