global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: condorwatch-worker
    dns_sd_configs:
      - { names: [worker], type: A, port: 9640 }
  - job_name: condorwatch-notify
    static_configs:
      - targets: ["notify:9640"]
  - job_name: condorwatch-dashboard
    static_configs:
      - targets: ["dashboard:8640"]
  - job_name: condorwatch-ship
    static_configs:
      # List access points here, such as "ap1.example.org:9641", once their monitoring.host is set.
      - targets: []
