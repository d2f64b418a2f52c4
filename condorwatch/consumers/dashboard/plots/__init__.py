"""The plots: SVG from leather, coloured by the pages' style sheet. Each has its own module."""
