"""Sharing one server between viewers: jobs, their cache, and quotas."""
