"""What leaves the dashboard: model files, code snippets and spreadsheets."""
