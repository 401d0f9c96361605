"""Users' own files and arrays, read as tables. No Brian2."""
