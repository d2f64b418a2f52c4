apiVersion: 1
providers:
  - name: condorwatch
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
