"""One reader for each library, none of which needs that library installed."""
