"""What knows several features: repairing a home, and the alerts that follow its health."""
