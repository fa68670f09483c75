"""Tables as people keep them: CSV, XLSX and Parquet files, and the dates and numbers in them."""


class Unreadable(Exception):
    """The text completes the sentence 'The file ...'."""
