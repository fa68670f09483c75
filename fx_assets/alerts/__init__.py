"""The outbox, the incidents that fill it, and sending its messages."""
