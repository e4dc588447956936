"""What surrounds every page: the sidebar, the viewer's state and the address bar."""
