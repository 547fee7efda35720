"""What has happened since the process started. The engine itself knows only the present."""
