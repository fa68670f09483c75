# Dagster's settings for an FX_HOME. It names no path, so the home can be moved.
instance_class:
  module: fx_assets.defs.instance
  class: HomeInstance
telemetry:
  enabled: false
nux:
  enabled: false
python_logs:
  python_log_level: INFO
run_queue:
  max_concurrent_runs: 8
  dequeue_interval_seconds: 1
run_monitoring:
  enabled: true
  max_runtime_seconds: 3600
retention:
  sensor:
    purge_after_days:
      skipped: 1
      failure: 30
