"""What a command tells its user: the report as text, JSON or a page, and the figures."""
