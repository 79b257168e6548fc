"""The steps that join photos, methods, decisions and reports."""
