"""Communicators, the exchange plan and the id directory. Private to the package."""
