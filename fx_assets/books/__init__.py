"""Bookkeeping rules: currencies, periods and closing rates. Nothing here does I/O."""
