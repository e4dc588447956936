"""What the explanations' sentences and tables share."""
