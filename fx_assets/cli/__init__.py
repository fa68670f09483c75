"""The `fx-assets` command: argument parsing and printing. Heavy imports wait until needed."""
