"""The parts of the SVM page."""
