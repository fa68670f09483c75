"""A book's risk: reading its exposures, assessing it, and showing it as a page."""
