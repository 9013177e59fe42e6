openapi: 3.1.0
info:
  title: actstore serve
  version: "1"
  description: >
    The part of Apache OpenWhisk's REST API that reads activations, with filters, cursors, waiting,
    trees, statistics and a stream of events. A caller sees only its key's namespace.
  license: {name: Apache-2.0, identifier: Apache-2.0}
security: [{key: []}]

paths:
  /api/v1/namespaces/{namespace}/activations:
    parameters: [$ref: "#/components/parameters/namespace"]
    get:
      operationId: list
      summary: List or count activations, newest first
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/package"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/grep"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/upto"
        - $ref: "#/components/parameters/cursor"
        - {name: skip, in: query, schema: {type: integer, minimum: 0, maximum: 100000, default: 0}}
        - name: limit
          in: query
          description: 0 means the server's maximum, which is 200 by default.
          schema: {type: integer, minimum: 0, default: 30}
        - name: docs
          in: query
          description: Whole records in place of summaries. Not with `count`.
          schema: {type: boolean, default: false}
        - {name: count, in: query, schema: {type: boolean, default: false}}
      responses:
        "200": {$ref: "#/components/responses/List"}
        "206":
          $ref: "#/components/responses/List"
          description: A search used up its budget. Go on from the cursor for the older matches.
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "403": {$ref: "#/components/responses/Refusal"}
        "429": {$ref: "#/components/responses/Later"}
        "500": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Later"}

  /api/v1/namespaces/{namespace}/activations/stats:
    parameters: [$ref: "#/components/parameters/namespace"]
    get:
      operationId: stats
      summary: Sum up runs, failures and durations for each action, most failures first
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/package"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/grep"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/upto"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {$ref: "#/components/responses/Statistics"}
        "206":
          $ref: "#/components/responses/Statistics"
          description: The budget ran out. The figures cover only the records before the cursor.
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "403": {$ref: "#/components/responses/Refusal"}
        "429": {$ref: "#/components/responses/Later"}
        "500": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Later"}

  /api/v1/namespaces/{namespace}/activations/events:
    parameters: [$ref: "#/components/parameters/namespace"]
    get:
      operationId: follow
      summary: Get each activation as it is stored, as server-sent events
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/package"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/grep"
        - name: since
          in: query
          description: Begin with the stored records that started at this time or later.
          schema: {type: integer, format: int64}
        - name: Last-Event-ID
          in: header
          description: Go on after this event, in place of `since`, on any server of the store.
          schema: {type: string, maxLength: 1024}
      responses:
        "200":
          description: >
            Each event has an `id`, and one whole record as its `data`. An `id` without `data` only
            moves the place to resume from. Resuming loses nothing, but may repeat recent records.
          content:
            text/event-stream:
              schema: {type: string}
              x-data: {$ref: "#/components/schemas/Record"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "403": {$ref: "#/components/responses/Refusal"}
        "429": {$ref: "#/components/responses/Later"}
        "503": {$ref: "#/components/responses/Later"}

  /api/v1/namespaces/{namespace}/activations/{id}:
    parameters: [$ref: "#/components/parameters/namespace", $ref: "#/components/parameters/id"]
    get:
      operationId: get
      summary: Fetch a whole activation
      parameters: [$ref: "#/components/parameters/wait"]
      responses:
        "200":
          description: It is stored.
          content: {application/json: {schema: {$ref: "#/components/schemas/Record"}}}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "403": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "409": {$ref: "#/components/responses/Refusal"}
        "429": {$ref: "#/components/responses/Later"}
        "500": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Later"}

  /api/v1/namespaces/{namespace}/activations/{id}/result:
    parameters: [$ref: "#/components/parameters/namespace", $ref: "#/components/parameters/id"]
    get:
      operationId: result
      summary: Fetch an activation's response
      parameters: [$ref: "#/components/parameters/wait"]
      responses:
        "200":
          description: It is stored.
          content: {application/json: {schema: {$ref: "#/components/schemas/Response"}}}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "403": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "409": {$ref: "#/components/responses/Refusal"}
        "429": {$ref: "#/components/responses/Later"}
        "500": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Later"}

  /api/v1/namespaces/{namespace}/activations/{id}/logs:
    parameters: [$ref: "#/components/parameters/namespace", $ref: "#/components/parameters/id"]
    get:
      operationId: logs
      summary: Fetch an activation's logs
      parameters: [$ref: "#/components/parameters/wait"]
      responses:
        "200":
          description: It is stored.
          content: {application/json: {schema: {$ref: "#/components/schemas/Logs"}}}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "403": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "409": {$ref: "#/components/responses/Refusal"}
        "429": {$ref: "#/components/responses/Later"}
        "500": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Later"}

  /api/v1/namespaces/{namespace}/activations/{id}/tree:
    parameters: [$ref: "#/components/parameters/namespace", $ref: "#/components/parameters/id"]
    get:
      operationId: tree
      summary: Find all that one trigger or sequence caused, from any of its members
      responses:
        "200":
          description: The root, with its descendants.
          content: {application/json: {schema: {$ref: "#/components/schemas/Member"}}}
        "206":
          description: The same, but the budget or a limit may have left members out.
          content: {application/json: {schema: {$ref: "#/components/schemas/Member"}}}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "403": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "429": {$ref: "#/components/responses/Later"}
        "500": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Later"}

components:
  securitySchemes:
    key: {type: http, scheme: basic, description: "An OpenWhisk key, as uuid:key."}

  parameters:
    namespace:
      name: namespace
      in: path
      required: true
      description: The key's own namespace, for which `_` stands too.
      schema: {type: string, examples: [_]}
    id: {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Id"}}
    name: {name: name, in: query, description: "`action` or `package/action`.", schema: {type: string}}
    status:
      name: status
      in: query
      schema:
        type: string
        enum: [success, failure, application_error, developer_error, internal_error, "0", "1", "2", "3"]
    package: {name: package, in: query, schema: {type: string, maxLength: 256}}
    cause:
      name: cause
      in: query
      description: The id of their sequence or conductor.
      schema: {$ref: "#/components/schemas/Id"}
    grep:
      name: grep
      in: query
      description: Literal text of up to 512 bytes, in a log line or in a string of the result.
      schema: {type: string, maxLength: 512}
    since:
      name: since
      in: query
      description: The earliest start, in epoch milliseconds.
      schema: {type: integer, format: int64}
    upto:
      name: upto
      in: query
      description: The latest start, in epoch milliseconds.
      schema: {type: integer, format: int64}
    cursor:
      name: cursor
      in: query
      description: From `X-Next-Cursor`. Give it empty for the first page.
      schema: {type: string}
    wait:
      name: wait
      in: query
      description: Seconds to wait for the activation to be stored.
      schema: {type: integer, minimum: 0, maximum: 60, default: 0}

  headers:
    X-Next-Cursor:
      description: >
        The `cursor` of the next page; absent at the end. A list has it only if it was given
        `cursor`, `status`, `package`, `cause` or `grep`.
      schema: {type: string}

  responses:
    List:
      description: Summaries, whole records or a count.
      headers: {X-Next-Cursor: {$ref: "#/components/headers/X-Next-Cursor"}}
      content:
        application/json:
          schema:
            anyOf:
              - {type: array, items: {$ref: "#/components/schemas/Summary"}}
              - {type: array, items: {$ref: "#/components/schemas/Record"}}
              - $ref: "#/components/schemas/Count"
    Statistics:
      description: An element for each action or trigger.
      headers: {X-Next-Cursor: {$ref: "#/components/headers/X-Next-Cursor"}}
      content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Group"}}}}
    Refusal:
      description: The text says why.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Later:
      description: The namespace is past its share, or the server or its store cannot answer now.
      headers: {Retry-After: {schema: {type: integer}}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}

  schemas:
    Id: {type: string, pattern: "^[0-9a-f]{32}$"}
    Common:
      type: object
      required: [namespace, name, activationId, version, publish, annotations, start]
      properties:
        namespace: {type: string}
        name: {type: string}
        activationId: {$ref: "#/components/schemas/Id"}
        version: {type: string}
        publish: {type: boolean}
        annotations:
          type: array
          items: {type: object, required: [key, value], properties: {key: {type: string}, value: {}}}
        cause: {$ref: "#/components/schemas/Id"}
        start: {type: integer, format: int64}
        end: {type: integer, format: int64, description: Absent for a trigger.}
        duration: {type: integer, format: int64}
    Summary:
      $ref: "#/components/schemas/Common"
      required: [statusCode]
      properties: {statusCode: {type: integer, minimum: 0, maximum: 3}}
    Record:
      $ref: "#/components/schemas/Common"
      required: [subject, logs, response]
      properties:
        subject: {type: string}
        logs: {type: array, items: {type: string}}
        response: {$ref: "#/components/schemas/Response"}
    Response:
      type: object
      required: [status, success]
      additionalProperties: false
      properties:
        status:
          type: string
          enum: [success, application error, action developer error, whisk internal error]
        success: {type: boolean}
        result: {}
        size: {type: integer}
    Logs:
      type: object
      required: [logs]
      additionalProperties: false
      properties: {logs: {type: array, items: {type: string}}}
    Count:
      type: object
      required: [activations]
      additionalProperties: false
      properties: {activations: {type: integer}, unfinished: {const: true}, cursor: {type: string}}
    Member:
      type: object
      required: [activationId, children]
      oneOf:
        - $ref: "#/components/schemas/Summary"
        - required: [missing]
        - required: [unread]
      properties:
        children:
          description: In order of `start`.
          type: array
          items: {$ref: "#/components/schemas/Member"}
        missing: {const: true, description: It is not stored.}
        unread: {const: true, description: The budget ran out before it was looked for.}
        unfinished: {const: true, description: Only on the root.}
        rule: {type: object, description: What its trigger logged about the rule that started it.}
        failedRules:
          description: What a trigger logged about the rules that started nothing.
          type: array
          items: {type: object}
    Group:
      type: object
      required: [name, count, failures, coldStarts, p50, p95, p99, timeline]
      additionalProperties: false
      properties:
        name: {type: string}
        count: {type: integer}
        failures: {type: integer}
        coldStarts: {type: integer}
        p50: {$ref: "#/components/schemas/Percentile"}
        p95: {$ref: "#/components/schemas/Percentile"}
        p99: {$ref: "#/components/schemas/Percentile"}
        timeline:
          description: Runs and failures in equal steps, which are the same for all elements.
          type: object
          required: [start, step, count, failures]
          additionalProperties: false
          properties:
            start: {type: integer, format: int64}
            step: {type: integer, format: int64, description: Milliseconds.}
            count: {type: array, maxItems: 32, items: {type: integer}}
            failures: {type: array, maxItems: 32, items: {type: integer}}
    Percentile:
      description: Of the duration, in milliseconds and within 1%. Null for a trigger.
      type: [integer, "null"]
    Error:
      type: object
      required: [error, code]
      additionalProperties: false
      properties:
        error: {type: string}
        code: {type: string, description: "The request's id, as in X-Request-ID."}
