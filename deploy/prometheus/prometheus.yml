# What to add to your Prometheus, for the systemd services. Keep the jobs that you run.
# Give each persister's sink a job of its own: an alert looks for a leader in every job.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: actstore-serve
    static_configs:
      - targets: ["127.0.0.1:9465"]

  - job_name: actstore-persist
    static_configs:
      - targets: ["127.0.0.1:9464"]

  - job_name: actstore-archive
    static_configs:
      - targets: ["127.0.0.1:9466"]
