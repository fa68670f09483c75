"""Where rates come from. A source reports what it was told, and judges nothing."""
