# Opens the broker to access points on port 9094, by mutual TLS and under ACLs:
#   docker compose -f compose.yaml -f nodes.yaml up -d
# A client's Kafka principal is the organisational unit in its certificate, such as `shipper`.
services:
  kafka:
    networks:
      nodes: # a port cannot be published from the private network
    ports: ["9094:9094"]
    volumes: ["./tls:/etc/kafka/tls:ro"]
    environment:
      KAFKA_LISTENERS: INTERNAL://kafka-private:19092,NODES://:9094,CONTROLLER://127.0.0.1:19093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka-private:19092,NODES://${KAFKA_HOST:?put KAFKA_HOST, the name by which access points reach this machine, in compose/.env}:9094
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,NODES:SSL,CONTROLLER:PLAINTEXT
      KAFKA_SSL_KEYSTORE_TYPE: PEM
      KAFKA_SSL_KEYSTORE_LOCATION: /etc/kafka/tls/broker.pem
      KAFKA_SSL_TRUSTSTORE_TYPE: PEM
      KAFKA_SSL_TRUSTSTORE_LOCATION: /etc/kafka/tls/ca.pem
      KAFKA_SSL_CLIENT_AUTH: required
      KAFKA_SSL_PRINCIPAL_MAPPING_RULES: RULE:^.*OU=([a-z]+).*$$/$$1/,DEFAULT
      KAFKA_AUTHORIZER_CLASS_NAME: org.apache.kafka.metadata.authorizer.StandardAuthorizer
      KAFKA_SUPER_USERS: User:ANONYMOUS # the other containers

networks:
  nodes:
