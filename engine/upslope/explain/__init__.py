"""What a fitted model does: curves, proof, cost, advice and contributions."""
