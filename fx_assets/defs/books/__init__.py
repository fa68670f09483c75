"""Closing a month, as a job."""
