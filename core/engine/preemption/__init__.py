"""Making room by evicting pods."""
