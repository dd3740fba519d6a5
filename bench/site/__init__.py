"""The site: Markdown pages with SVG charts, made from the stored JSON files alone."""
