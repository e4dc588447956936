"""What the charts are built from: their style, axes, panels, lines and text."""
