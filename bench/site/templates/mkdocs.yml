site_name: Local LLM Benchmarks
site_description: How good and how fast are language models on local hardware?

# The site opens from disk, and asks no other host for anything.
use_directory_urls: false
plugins:
  - search:
      enabled: false # It needs a web server.

theme:
  name: material
  variant: classic # The same look in Zensical.
  custom_dir: docs/.theme # Link previews and the 404 page.
  font: false
  favicon: assets/bench.svg
  icon:
    logo: material/podium
  features:
    - content.code.copy
    - navigation.tabs
    - navigation.top
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: black
      accent: indigo
      toggle:
        icon: material/weather-night
        name: Switch to dark
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: black
      accent: indigo
      toggle:
        icon: material/weather-sunny
        name: Switch to light

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

not_in_nav: |
  /runs/
  /picks/
  /suites/

nav:
  - Leaderboard: index.md
  - Head to head: head-to-head.md
  - Methodology: methodology.md
  - Calibration: calibration.md
