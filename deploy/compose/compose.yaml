# sluice with its sidecar and both brokers, for trying it out. From this folder:
#
#   docker compose up --build --detach
#   echo '{"id":"A-1","total":12.50}' | docker compose exec -T sluice \
#     sluice send orders --id-field id --host rabbitmq
#   docker compose exec kafka /opt/kafka/bin/kafka-console-consumer.sh \
#     --bootstrap-server localhost:9092 --topic orders --from-beginning --isolation-level read_committed
#   docker compose down --volumes
#
# The dashboard is at http://localhost:8083/ui, and Kafka Connect's API at http://localhost:8083. A connector
# reaches RabbitMQ as rabbitmq:5552, with guest and guest.
name: sluice

x-sluice: &sluice
  build: ../..
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped

services:
  rabbitmq:
    image: rabbitmq:4.2-management
    hostname: rabbitmq # which it advertises to stream clients
    # The image lets guest log in from other hosts.
    volumes:
      - ./enabled_plugins:/etc/rabbitmq/enabled_plugins:ro
      - rabbitmq:/var/lib/rabbitmq
    ports: ["127.0.0.1:5672:5672", "127.0.0.1:15672:15672"]
    healthcheck:
      # Not rabbitmq-diagnostics: run as root during the first start, it can leave an Erlang cookie that the broker cannot read.
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/5552"]
      interval: 2s
      retries: 60

  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: COMPOSE
      KAFKA_LISTENERS: COMPOSE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: COMPOSE://kafka:19092,HOST://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: COMPOSE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    ports: ["127.0.0.1:9092:9092"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "localhost:9092"]
      interval: 10s
      retries: 12

  components:
    <<: *sluice
    command: [components]
    volumes: ["sockets:/tmp/dapr-components-sockets"]
    stop_grace_period: 15s
    depends_on:
      kafka: {condition: service_healthy}
    healthcheck:
      test: [CMD, test, -S, /tmp/dapr-components-sockets/kafka-txn.sock]
      interval: 2s

  daprd:
    image: daprio/daprd:1.18.12
    command: [/daprd, --app-id, sluice, --resources-path, /etc/sluice, --dapr-listen-addresses, 0.0.0.0, --dapr-grpc-port, "50001"]
    user: "65532:65532" # the socket's owner
    cap_drop: [ALL]
    restart: unless-stopped
    volumes:
      - sockets:/tmp/dapr-components-sockets
      - ./resources:/etc/sluice:ro
    depends_on:
      components: {condition: service_healthy} # daprd looks for sockets only as it starts

  # A missing stream stops its pipeline. With no input, send only creates it.
  create-stream:
    <<: *sluice
    command: [send, orders, --create, --host, rabbitmq]
    restart: on-failure
    depends_on:
      rabbitmq: {condition: service_healthy}

  sluice:
    <<: *sluice
    environment:
      DAPR_GRPC_ENDPOINT: daprd:50001
    volumes: ["./resources:/etc/sluice:ro"]
    command: [run, --resources-path, /etc/sluice, --listen, "127.0.0.1:8083"]
    ports: ["127.0.0.1:8083:8084"]
    stop_grace_period: 30s
    depends_on:
      daprd: {condition: service_started}
      create-stream: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8083/healthz"]
      interval: 5s

  # Brings the published port to sluice's loopback listener, so that calls from this machine need no token.
  # Other containers of this file can use it too. Anywhere else, listen on 0.0.0.0 and set SLUICE_TOKEN.
  forward:
    image: alpine/socat:1.8.0.3
    command: ["TCP-LISTEN:8084,fork,reuseaddr", "TCP:127.0.0.1:8083"]
    network_mode: service:sluice
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped

volumes:
  kafka:
  rabbitmq:
  sockets:
