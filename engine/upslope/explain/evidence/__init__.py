"""The rows and fits that advice rests on."""
