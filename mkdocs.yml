site_name: skysift
site_description: Rank the sources in radio images by complexity
strict: true
use_directory_urls: false

theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 3
extra_css: [theme.css]

nav:
  - index.md
  - tutorial.md
  - Using: [inputs.md, survey.md, outputs.md, review.md, completeness.md]
  - Methods: [structure.md, photometry.md, novelty.md, gzip.md, performance.md]
  - Reference: [commands.md, python.md, contributing.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true
