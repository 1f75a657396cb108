"""Say what keeps a script from learning: rules read its trace, and the table gives the words."""
