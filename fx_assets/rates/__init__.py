"""What a fixing is and when it can be trusted. No I/O."""
