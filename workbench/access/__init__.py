"""Who may see a shared dashboard: its owner's login, and links for viewers."""
