"""What the sweep measured: its records, their files, and findings across releases."""
