load_from:
  - python_module:
      module_name: fx_assets.definitions
