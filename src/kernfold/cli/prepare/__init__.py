"""From the columns of a table to the rows and the kernel that a model is fitted to."""
