"""What the volume filters keep up to date: claims, free volumes, capacity and attachments."""
