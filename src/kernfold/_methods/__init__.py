"""The mathematics: plain functions from rows to frozen result records."""
