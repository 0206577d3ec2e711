load_from:
  - python_file:
      relative_path: orchestration/definitions.py
      location_name: tidegate
