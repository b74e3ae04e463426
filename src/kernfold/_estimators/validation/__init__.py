"""The checks of arguments, tables and labels."""
