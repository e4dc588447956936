"""Tables: presets, OpenML, users' files and column roles."""
