openapi: 3.0.3
info:
  title: sluice
  version: "1"
  description: |
    Operates a running sluice, through any of its replicas. An offset is always the next one to read.
    Names travel in the query or the body, so they may hold any character. An unknown parameter or field is refused.
    A token is needed if one is configured, or if sluice listens beyond loopback.
security: [{bearer: []}, {basic: []}, {}]
paths:
  /healthz:
    get:
      operationId: alive
      summary: Answers while the process is alive
      security: []
      responses:
        "200": {description: Alive., content: {text/plain: {schema: {type: string}}}}
  /healthz/started:
    get:
      operationId: started
      summary: Tells whether the pipelines are loaded, whatever their state
      security: []
      responses:
        "200": {description: Started., content: {text/plain: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Failure"}
  /readyz:
    get:
      operationId: ready
      summary: Tells whether no partition is starting, retrying or stopped in this replica
      security: []
      responses:
        "200": {$ref: "#/components/responses/Readiness"}
        "503": {$ref: "#/components/responses/Readiness"}
  /api/v1/openapi.yaml:
    get:
      operationId: describe
      summary: This document
      responses:
        "200": {description: The document., content: {application/yaml: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/status:
    get:
      operationId: status
      summary: Every pipeline, or one, with its partitions
      parameters: [{name: pipeline, in: query, schema: {type: string}}]
      responses:
        "200": {description: The status., content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/pause:
    post:
      operationId: pause
      summary: Pauses a pipeline or one partition, across restarts
      requestBody: {$ref: "#/components/requestBodies/Selection"}
      responses:
        "200": {$ref: "#/components/responses/Pauses"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/resume:
    post:
      operationId: resume
      summary: Resumes one partition, or a pipeline and all its partitions; stopped ones are tried again at once
      requestBody: {$ref: "#/components/requestBodies/Selection"}
      responses:
        "200": {$ref: "#/components/responses/Pauses"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/skip:
    post:
      operationId: skip
      summary: Passes the bad record that stops a partition
      description: The partition may be left out if only one is stopped by a bad record.
      requestBody: {$ref: "#/components/requestBodies/Selection"}
      responses:
        "200": {description: The record., content: {application/json: {schema: {$ref: "#/components/schemas/BadRecord"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/offsets:
    get:
      operationId: getOffsets
      summary: The stored positions
      parameters: [{$ref: "#/components/parameters/pipeline"}, {$ref: "#/components/parameters/partition"}]
      responses:
        "200": {$ref: "#/components/responses/Offsets"}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: setOffset
      summary: Moves one partition
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [pipeline, to]
              properties:
                pipeline: {type: string}
                partition: {type: string, description: May be left out if there is only one.}
                to: {$ref: "#/components/schemas/Place"}
      responses:
        "200": {$ref: "#/components/responses/Offsets"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/offsets/import:
    post:
      operationId: importOffsets
      tags: [migration]
      summary: Stores another program's positions; 409 unless both sides are at rest
      requestBody: {$ref: "#/components/requestBodies/Handover"}
      responses:
        "200": {$ref: "#/components/responses/Offsets"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/offsets/export:
    post:
      operationId: exportOffsets
      tags: [migration]
      summary: Gives the final positions, and commits them to the group
      requestBody: {$ref: "#/components/requestBodies/Handover"}
      responses:
        "200": {$ref: "#/components/responses/Offsets"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/tail:
    get:
      operationId: tail
      summary: Streams the records that this replica's sink takes
      description: What the reader is too slow for is dropped and counted. The first line comes at once.
      parameters: [{$ref: "#/components/parameters/pipeline"}, {$ref: "#/components/parameters/partition"}]
      responses:
        "200": {description: One event a line., content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/TailEvent"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/peek:
    get:
      operationId: peek
      summary: Reads records from the source and moves nothing
      description: Without a partition it reads one that a bad record stops, else each in turn.
      parameters:
        - $ref: "#/components/parameters/pipeline"
        - $ref: "#/components/parameters/partition"
        - {name: from, in: query, description: By default the stored position., schema: {$ref: "#/components/schemas/Place"}}
        - $ref: "#/components/parameters/count"
      responses:
        "200":
          description: The records.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [records]
                properties:
                  records: {type: array, items: {$ref: "#/components/schemas/Record"}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/preview:
    post:
      operationId: preview
      summary: Shows what samples, or else the next records, would become, and commits nothing
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [pipeline]
              properties:
                pipeline: {type: string}
                partition: {type: string}
                from: {$ref: "#/components/schemas/Place"}
                count: {type: integer, minimum: 1, maximum: 1000, default: 10}
                samples: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/Sample"}}
      responses:
        "200":
          description: One result for each record.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [results]
                properties:
                  results: {type: array, items: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/replay:
    post:
      operationId: replay
      summary: Sends a range of the source to another topic, on a position of its own
      description: It runs while the request lasts. The same request goes on where the last one ended.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [pipeline, from, topic]
              properties:
                pipeline: {type: string}
                partition: {type: string}
                from: {$ref: "#/components/schemas/Place"}
                to: {$ref: "#/components/schemas/Place"}
                topic: {type: string}
                component: {type: string, description: "The pubsub Component; by default the sink's."}
                skipBadRecords: {type: boolean}
      responses:
        "200": {$ref: "#/components/responses/Progress"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/errors:
    get:
      operationId: listErrors
      summary: The pipeline's newest dead letters, oldest first
      parameters: [{$ref: "#/components/parameters/pipeline"}, {$ref: "#/components/parameters/count"}]
      responses:
        "200":
          description: The letters.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [letters]
                properties:
                  letters: {type: array, items: {$ref: "#/components/schemas/Letter"}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/errors/redrive:
    post:
      operationId: redrive
      summary: Puts the dead letters not yet redriven through the pipeline's transforms and sink
      description: It runs while the request lasts. A letter that is still bad becomes a new letter.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [pipeline]
              properties:
                pipeline: {type: string}
      responses:
        "200": {$ref: "#/components/responses/Progress"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/sagas:
    get:
      operationId: listSagas
      tags: [sagas]
      summary: A pipeline's open sagas
      parameters:
        - $ref: "#/components/parameters/pipeline"
        - {name: prefix, in: query, description: What their ids begin with., schema: {type: string}}
        - {name: count, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 100}}
      responses:
        "200":
          description: The sagas.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [sagas, more]
                properties:
                  sagas: {type: array, items: {$ref: "#/components/schemas/Saga"}}
                  more: {type: boolean}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/saga:
    get:
      operationId: getSaga
      tags: [sagas]
      summary: One open saga
      parameters: [{$ref: "#/components/parameters/pipeline"}, {name: id, in: query, required: true, schema: {type: string}}]
      responses:
        "200": {description: The saga., content: {application/json: {schema: {$ref: "#/components/schemas/Saga"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/send:
    post:
      operationId: send
      tags: [bus]
      summary: Sends, publishes or defers messages in one transaction, through a pipeline with sink.bus
      description: It answers after the commit. After a 503 either all messages were sent or none; after any other failure, none.
      parameters: [{$ref: "#/components/parameters/pipeline"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                send: {type: array, items: {$ref: "#/components/schemas/Outgoing"}}
                publish: {type: array, items: {$ref: "#/components/schemas/Outgoing"}}
      responses:
        "200":
          description: All are committed.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [pipeline, messages]
                properties:
                  pipeline: {type: string}
                  messages: {type: integer}
        default: {$ref: "#/components/responses/Failure"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic, description: "Any user name, with the token as the password."}
  parameters:
    pipeline: {name: pipeline, in: query, required: true, schema: {type: string}}
    partition: {name: partition, in: query, schema: {type: string}}
    count: {name: count, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 10}}
  requestBodies:
    Handover:
      required: true
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [pipeline]
            properties:
              pipeline: {type: string}
              group: {type: string, description: "The other program's consumer group, for a Kafka source."}
              theirs: {type: object, additionalProperties: {type: integer, format: int64}, description: "Its next offsets, for any other source."}
              rewind: {type: boolean, description: Lets the side that takes over move back.}
              dryRun: {type: boolean}
    Selection:
      required: true
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [pipeline]
            properties:
              pipeline: {type: string}
              partition: {type: string}
  responses:
    Failure:
      description: >-
        400 a mistake in the request, 401 a missing or wrong token, 403 a foreign page or host or no token configured,
        404 no such pipeline or partition, 409 not possible in this state, 413 too large, 429 too many readers, 503 starting or an outage.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [error]
            properties:
              error: {type: string, description: The cause and the remedy.}
    Readiness:
      description: This replica's view. A caller that lacks a needed token gets only names and states.
      content:
        application/json:
          schema:
            type: object
            required: [ready, pipelines]
            properties:
              ready: {type: boolean}
              pipelines:
                type: array
                items:
                  type: object
                  required: [name, state]
                  properties:
                    name: {type: string}
                    state: {$ref: "#/components/schemas/State"}
    Pauses:
      description: What is paused now. Replicas follow within a second or two.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [pipeline, paused, pausedPartitions]
            properties:
              pipeline: {type: string}
              paused: {type: boolean}
              pausedPartitions: {type: array, items: {type: string}}
    Offsets:
      description: Positions, fresh from the state store.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [pipeline, partitions]
            properties:
              pipeline: {type: string}
              dryRun: {type: boolean}
              partitions:
                type: array
                items:
                  type: object
                  additionalProperties: false
                  required: [name]
                  properties:
                    name: {type: string}
                    position: {type: integer, format: int64, description: Absent if none is stored.}
                    previous: {type: integer, format: int64, description: The position before a move.}
                    end: {type: integer, format: int64, description: Absent if the source did not tell.}
    Progress:
      description: One report a line. The last has `finished` or `error`.
      content:
        application/x-ndjson:
          schema: {$ref: "#/components/schemas/Progress"}
  schemas:
    Outgoing:
      type: object
      additionalProperties: false
      required: [type]
      properties:
        type: {type: string}
        data: {description: Any JSON value., nullable: true}
        data_base64: {type: string}
        datacontenttype: {type: string}
        id: {type: string}
        subject: {type: string}
        correlationid: {type: string}
        replyto: {type: string}
        topic: {type: string}
        key: {type: string}
        headers: {type: object, additionalProperties: {type: string, nullable: true}}
        after: {type: string, description: A delay such as 30m.}
        at: {type: string, format: date-time}
    Place:
      type: string
      description: An offset, an RFC 3339 time, `first` or `end`.
      example: "2027-01-02T13:00:00Z"
    State:
      type: string
      enum: [running, standby, paused, starting, retrying, stopped]
    Status:
      type: object
      additionalProperties: false
      required: [replica, time, pipelines, problems]
      properties:
        replica: {type: string, description: The one that answered.}
        time: {type: string, format: date-time}
        pipelines: {type: array, items: {$ref: "#/components/schemas/Pipeline"}}
        problems:
          type: array
          description: Definitions that are not running, such as a broken edit.
          items:
            type: object
            additionalProperties: false
            required: [origin, error]
            properties:
              origin: {type: string}
              error: {type: string}
    Pipeline:
      type: object
      additionalProperties: false
      required: [name, origin, guarantee, source, sink, state, paused, records, bytes, badRecords, partitions]
      properties:
        name: {type: string}
        origin: {type: string, description: "What defined it, such as `files`."}
        guarantee: {type: string}
        source: {type: string, enum: [rabbitmq, kafka, http]}
        sink: {type: string, enum: [pubsub, mongodb, function, bus, rabbitmq]}
        deadLetter: {type: string, description: The dead letter topic.}
        state: {$ref: "#/components/schemas/State"}
        error: {type: string, description: A fault of no one partition.}
        paused: {type: boolean}
        dormant: {type: boolean, description: It was asked not to run at all.}
        lag: {type: integer, format: int64, description: The sum of the partitions' known lags.}
        records: {type: integer, format: int64, description: Committed by the partitions' present owners since they started.}
        bytes: {type: integer, format: int64}
        badRecords: {type: integer, format: int64}
        partitions: {type: array, items: {$ref: "#/components/schemas/Partition"}}
        unknown: {type: array, items: {type: string}, description: "What could not be learnt, and why."}
    Partition:
      type: object
      additionalProperties: false
      required: [name, lane, state]
      properties:
        name: {type: string}
        lane: {type: string, description: The unit of ownership that holds it.}
        owner: {type: string, description: "A replica, as host:port."}
        state: {$ref: "#/components/schemas/State"}
        error: {type: string}
        badRecord: {$ref: "#/components/schemas/BadRecord"}
        position: {type: integer, format: int64}
        end: {type: integer, format: int64}
        lag: {type: integer, format: int64}
        oldestWaitingSeconds: {type: number, description: The age of the record at the position.}
        waitsOn: {type: string, enum: [source, sink, commit]}
        lastError: {type: string}
        lastErrorAt: {type: string, format: date-time}
    BadRecord:
      type: object
      additionalProperties: false
      required: [partition, offset]
      properties:
        partition: {type: string}
        offset: {type: integer, format: int64}
        stamp: {type: string}
    Data:
      type: object
      description: Bytes, as `text` if they are UTF-8 and else as `base64`. A null key or value is left out.
      additionalProperties: false
      properties:
        text: {type: string}
        base64: {type: string, format: byte}
        cutFrom: {type: integer, description: "The whole size, if only the start is here."}
    Header:
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: {type: string}
        value: {$ref: "#/components/schemas/Data"}
    Sample:
      type: object
      additionalProperties: false
      properties:
        key: {$ref: "#/components/schemas/Data"}
        value: {$ref: "#/components/schemas/Data"}
        contentType: {type: string}
        headers: {type: array, items: {$ref: "#/components/schemas/Header"}}
    Record:
      type: object
      additionalProperties: false
      required: [partition, offset, time]
      properties:
        partition: {type: string}
        offset: {type: integer, format: int64}
        time: {type: string, format: date-time}
        key: {$ref: "#/components/schemas/Data"}
        value: {$ref: "#/components/schemas/Data"}
        contentType: {type: string}
        headers: {type: array, items: {$ref: "#/components/schemas/Header"}}
        attributes: {type: array, items: {$ref: "#/components/schemas/Header"}, description: Those of a binary-mode CloudEvent.}
        fault: {type: string, description: Why the source could not read it.}
    TailEvent:
      type: object
      additionalProperties: false
      properties:
        record: {$ref: "#/components/schemas/Record"}
        dropped: {type: integer, format: int64, description: How many records were left out since the last such line.}
        notice: {type: string, description: Which partitions this replica owns; it comes first and at each change.}
    Outcome:
      type: object
      additionalProperties: false
      required: [input]
      properties:
        input: {$ref: "#/components/schemas/Record"}
        output: {$ref: "#/components/schemas/Sample"}
        topic: {type: string, description: Where a pubsub sink would publish the output.}
        dropped: {type: boolean, description: A transform leaves it out.}
        error: {type: string, description: Why it would be a bad record.}
    Letter:
      type: object
      additionalProperties: false
      required: [topic, partition, offset, time, error, redriven, record]
      properties:
        topic: {type: string}
        partition: {type: integer}
        offset: {type: integer, format: int64}
        time: {type: string, format: date-time, description: When it was put aside.}
        error: {type: string}
        truncated: {type: boolean, description: The topic holds only the start of the record.}
        redriven: {type: boolean}
        record: {$ref: "#/components/schemas/Record"}
    Saga:
      type: object
      additionalProperties: false
      required: [id, lane, state, timers]
      properties:
        id: {type: string}
        lane: {type: string}
        state: {nullable: true, description: Any JSON.}
        timers:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [name, type, due]
            properties:
              name: {type: string}
              type: {type: string}
              due: {type: string, format: date-time}
              data: {nullable: true, description: Any JSON.}
    Progress:
      type: object
      additionalProperties: false
      required: [done, total, records, badRecords]
      properties:
        done: {type: integer, format: int64, description: "Offsets passed, earlier runs included."}
        total: {type: integer, format: int64}
        records: {type: integer, format: int64, description: Delivered by this run.}
        badRecords: {type: integer, format: int64}
        waiting: {type: string, description: An outage that is being waited out.}
        finished: {type: boolean}
        error: {type: string}
