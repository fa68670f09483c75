"""The outbox, and sending its messages."""
