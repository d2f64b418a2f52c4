# The central machine of a site. The dashboard, Prometheus and Grafana are published on its loopback.
# Kafka and Alertmanager hold users' error lines and have no login, so only the other containers
# can reach them. nodes.yaml adds the listener for access points. docs/deploy.md has the steps.
name: condorwatch

x-environment: &environment
  CONDORWATCH_CONFIG: /etc/condorwatch/condorwatch.toml
  CONDORWATCH_KAFKA_BROKERS: kafka:19092
  CONDORWATCH_MONITORING_HOST: 0.0.0.0
  CONDORWATCH_MONITORING_PORT: "9640"

x-condorwatch: &condorwatch
  build:
    context: ..
    dockerfile: compose/Dockerfile
  environment: *environment
  volumes:
    - &settings ./condorwatch.toml:/etc/condorwatch/condorwatch.toml:ro
  networks: [private]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    kafka:
      condition: service_healthy
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9640/healthz')"]
    interval: 15s
    timeout: 5s
    start_period: 30s

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    networks:
      private:
        aliases: [kafka-private]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      CLUSTER_ID: Y29uZG9yd2F0Y2gtc2l0ZQ
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:19093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LISTENERS: INTERNAL://kafka-private:19092,CONTROLLER://127.0.0.1:19093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka-private:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka-private:19092"]
      interval: 15s
      timeout: 15s
      start_period: 60s

  worker:
    <<: *condorwatch
    command: [worker]
    deploy:
      replicas: 2
    tmpfs: ["/var/lib/condorwatch:uid=10001"] # a worker's state is in Kafka

  dashboard:
    <<: *condorwatch
    command: [dashboard]
    networks: [private, default]
    ports: ["127.0.0.1:8640:8640"]
    environment:
      <<: *environment
      CONDORWATCH_DASHBOARD_HOST: 0.0.0.0
      CONDORWATCH_DASHBOARD_PORT: "8640"
      CONDORWATCH_DASHBOARD_TOKEN: ${DASHBOARD_TOKEN:?put DASHBOARD_TOKEN, 16 or more random characters, in compose/.env}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8640/healthz')"]
      interval: 15s
      timeout: 5s
      start_period: 30s

  notify:
    <<: *condorwatch
    command: [notify]
    networks: [private, default]
    environment:
      <<: *environment
      CONDORWATCH_NOTIFY_ALERTMANAGER: http://alertmanager:9093
    volumes:
      - *settings
      - notify:/var/lib/condorwatch

  example:
    <<: *condorwatch
    profiles: [example]
    command: [ship, --once, --name, example, --timezone, UTC, /examples]
    restart: "no"
    volumes:
      - *settings
      - ../examples:/examples:ro
      - example:/var/lib/condorwatch
    healthcheck:
      disable: true

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    networks: [private, default]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/healthy"]
      interval: 15s
      timeout: 5s

  # It shows only Prometheus's metrics, which name no user. So anybody may view, and nobody can log in.
  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    networks: [default]
    ports: ["127.0.0.1:3000:3000"]
    volumes: ["./grafana:/etc/grafana/provisioning:ro"]
    environment:
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/site.json
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 15s
      timeout: 5s
      start_period: 30s

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --web.listen-address=alertmanager-private:9093
      - --cluster.listen-address=
    networks:
      private:
        aliases: [alertmanager-private]
      receivers: # lets it reach mail and chat servers
    volumes:
      - ./alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://alertmanager-private:9093/-/healthy"]
      interval: 15s
      timeout: 5s

networks:
  # Any user of the host can connect to a container on an ordinary network, published or not.
  # The host has no address on this network, so its users cannot.
  private:
    internal: true
    driver_opts:
      com.docker.network.bridge.inhibit_ipv4: "true"
  receivers:

volumes:
  kafka:
  notify:
  example:
  prometheus:
  alertmanager:
