"""A policy: rules, reasons, codes, level orders, labels and units, as a small table for any dataset."""
