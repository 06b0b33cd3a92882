- id: straighten
  name: photos are upright and level
  entry: straighten --check --separately
  language: python
  language_version: python3.14
  files: (?i)\.(jpe?g|png|tiff?|webp|avif|bmp|jxl)$
  require_serial: true
