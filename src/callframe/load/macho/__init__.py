"""Mach-O objects, images and universal files."""
