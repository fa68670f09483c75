"""Exact money, converting users' files, closing months, and exports."""
