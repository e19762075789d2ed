openapi: 3.1.0
info:
  {
    title: Wattle,
    version: "1",
    description: "Fields are added under /v1, and never changed or removed.
      Moments are seconds since 1970, shares run from 0 to 1, and a figure that is not known is null. An
      answer may be shared among callers; its Age header says how old it is. The routes for power limits,
      agents, discovery and admission are in the manual.",
  }
security:
  - {}
  - bearer: []
  - login: []
paths:
  /v1/overview:
    get:
      summary: The headline figures and their recent history
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Overview" }
        default: { $ref: "#/components/responses/Refusal" }
  /v1/layout:
    get:
      summary: Where each node is
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Layout" }
        default: { $ref: "#/components/responses/Refusal" }
  /v1/nodes:
    get:
      summary: How each node is
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Nodes" }
        default: { $ref: "#/components/responses/Refusal" }
  /v1/jobs:
    get:
      summary: Live jobs by arrival, then the latest to have ended
      parameters:
        - name: state
          in: query
          description: waiting, running, ended or all (the default)
          schema: { type: string }
        - name: search
          in: query
          description: Part of a name, user, team or queue, in any case
          schema: { type: string }
        - name: node
          in: query
          description: Only jobs on this node
          schema: { type: string }
        - name: offset
          in: query
          description: Jobs to skip
          schema: { type: integer }
        - name: limit
          in: query
          description: 50 by default, and at most 1000
          schema: { type: integer }
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Jobs" }
        default: { $ref: "#/components/responses/Refusal" }
    post:
      summary: Submit a job to the demo. For the operator
      security:
        - bearer: []
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: name, duration, and the columns of a trace
              additionalProperties:
                type: [string, number]
              examples:
                - { name: mine, gpus: 16, duration: 2h }
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Job" }
        default: { $ref: "#/components/responses/Refusal" }
  /v1/jobs.csv:
    get:
      summary: The same list for a spreadsheet
      parameters:
        - name: state
          in: query
          description: waiting, running, ended or all (the default)
          schema: { type: string }
        - name: search
          in: query
          description: Part of a name, user, team or queue, in any case
          schema: { type: string }
        - name: node
          in: query
          description: Only jobs on this node
          schema: { type: string }
        - name: offset
          in: query
          description: Jobs to skip
          schema: { type: integer }
        - name: limit
          in: query
          description: 50 by default, and at most 1000
          schema: { type: integer }
      responses:
        "200":
          description: Done
          content:
            text/csv:
              schema: { type: string }
        default: { $ref: "#/components/responses/Refusal" }
  /v1/job:
    get:
      summary: One job
      parameters:
        - name: name
          in: query
          description: Its full name
          schema: { type: string }
          required: true
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Job" }
        default: { $ref: "#/components/responses/Refusal" }
  /v1/queue:
    get:
      summary: Up to 500 waiting jobs, each with a fresh reason
      parameters:
        - name: job
          in: query
          description: Only this job or pod
          schema: { type: string }
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Queue" }
        default: { $ref: "#/components/responses/Refusal" }
  /v1/feeds:
    get:
      summary: Draw and limit of each power feed
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Feeds" }
        default: { $ref: "#/components/responses/Refusal" }
  /v1/findings:
    get:
      summary: Alarms of power and telemetry, and wiring faults
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Findings" }
        default: { $ref: "#/components/responses/Refusal" }
  /v1/router:
    get:
      summary: The router's figures since it started
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Router" }
        default: { $ref: "#/components/responses/Refusal" }
  /v1/status:
    get:
      summary: What is paused, and the alarms
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Status" }
        default: { $ref: "#/components/responses/Refusal" }
  /v1/pause:
    post:
      summary: Pause. For the operator
      parameters:
        - name: what
          in: query
          description: preemption, caps or all (the default)
          schema: { type: string }
      security:
        - bearer: []
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Status" }
        default: { $ref: "#/components/responses/Refusal" }
  /v1/resume:
    post:
      summary: Resume. For the operator
      parameters:
        - name: what
          in: query
          description: preemption, caps or all (the default)
          schema: { type: string }
      security:
        - bearer: []
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Status" }
        default: { $ref: "#/components/responses/Refusal" }
components:
  securitySchemes:
    bearer: { type: http, scheme: bearer }
    login:
      {
        type: http,
        scheme: basic,
        description: "Any name, with a token as the password. It only reads.",
      }
  responses:
    Refusal:
      description: The cause, as a sentence
      content:
        text/plain:
          schema: { type: string }
  schemas:
    Times:
      type: object
      properties:
        jobs: { type: number, description: In the last hour }
        p50:
          type: [number, "null"]
        p95:
          type: [number, "null"]
        p99:
          type: [number, "null"]
    Survey:
      type: object
      properties:
        time_s: { type: number }
        gpus: { type: number }
        gpu_accounts:
          type: object
          description: GPUs by use; they add up to gpus
          additionalProperties: { type: number }
        fragmentation: { type: number, description: "Free GPUs on partly used nodes, over all" }
        wait_s: { $ref: "#/components/schemas/Times" }
        jct_s: { $ref: "#/components/schemas/Times" }
        preemptions_per_hour: { type: number }
        waiting:
          type: object
          description: Jobs by queue
          additionalProperties: { type: number }
        idle_allocated_gpus: { type: number }
        watts: { type: number }
        gpu_utilization:
          type: [number, "null"]
        gpu_memory:
          type: [number, "null"]
          description: The share in use
        hottest_celsius:
          type: [number, "null"]
        network_bytes_per_s:
          type: [number, "null"]
        storage_bytes_per_s:
          type: [number, "null"]
    Status:
      type: object
      properties:
        synced: { type: boolean }
        policy: { type: string }
        leader: { type: boolean }
        dry_run: { type: boolean }
        paused:
          type: object
          additionalProperties: { type: boolean }
        alarms:
          type: object
          description: Causes by name
          additionalProperties: { type: string }
    Overview:
      type: object
      properties:
        policy: { type: string }
        leader: { type: boolean }
        dry_run: { type: boolean }
        paused:
          type: object
          additionalProperties: { type: boolean }
        alarms:
          type: object
          description: Causes by name
          additionalProperties: { type: string }
        demo_speed:
          type: [number, "null"]
          description: Null for a real cluster
        nodes: { type: number }
        running_jobs: { type: number }
        waiting_jobs: { type: number }
        now: { $ref: "#/components/schemas/Survey" }
        history:
          type: array
          items: { $ref: "#/components/schemas/Survey" }
    Layout:
      type: object
      properties:
        version: { type: number, description: Changes with the cluster }
        names:
          type: array
          items: { type: string }
        gpus:
          type: array
          items: { type: number }
        levels:
          type: array
          items:
            type: object
            properties:
              level: { type: string, description: "tier-N, nvlink or rack" }
              names:
                type: array
                items: { type: string }
              of_node:
                type: array
                description: Indexes into these names
                items: { type: number }
    Nodes:
      type: object
      properties:
        version: { type: number, description: Of the layout whose order the lists have }
        job:
          type: array
          description: The largest on each node, as an index into job_names
          items:
            type: [number, "null"]
        job_names:
          type: array
          items: { type: string }
        held_milligpus:
          type: array
          items: { type: number }
        out_of_service:
          type: array
          items: { type: boolean }
        utilization_percent:
          type: array
          items:
            type: [number, "null"]
        celsius:
          type: array
          items:
            type: [number, "null"]
        watts:
          type: array
          items:
            type: [number, "null"]
    Job:
      type: object
      properties:
        name: { type: string }
        state:
          type: string
          enum: [waiting, running, completed, ended]
        user: { type: string }
        team: { type: string }
        queue: { type: string }
        gpus: { type: number }
        submitted_s: { type: number }
        started_s:
          type: [number, "null"]
          description: Its first start
        ended_s:
          type: [number, "null"]
        predicted_speed:
          type: [number, "null"]
        reason:
          type: [string, "null"]
          description: Null unless it waits, and in a list until it is worked out
        starts_in_s:
          type: [number, "null"]
        time_s: { type: number, description: This and the fields below are not in lists }
        kwh:
          type: [number, "null"]
        placement:
          type: array
          items:
            type: object
            properties:
              node: { type: string }
              gpus: { type: number }
              rack: { type: string }
              nvlink_domain: { type: string }
              fabric:
                type: array
                items: { type: string }
        history:
          type: array
          items:
            type: object
            properties:
              time_s: { type: number }
              event: { type: string }
              detail: { type: string }
    Jobs:
      type: object
      properties:
        time_s: { type: number }
        total: { type: number }
        jobs:
          type: array
          items: { $ref: "#/components/schemas/Job" }
    Feeds:
      type: object
      properties:
        feeds:
          type: array
          items:
            type: object
            properties:
              name: { type: string }
              parent:
                type: [string, "null"]
              nodes: { type: number }
              watts: { type: number }
              limit:
                type: [number, "null"]
              usual_limit:
                type: [number, "null"]
    Remarks:
      type: object
      properties:
        total: { type: number }
        items:
          type: array
          description: The first 200
          items:
            type: object
            properties:
              kind: { type: string }
              subject: { type: string }
              text: { type: string }
    Findings:
      type: object
      properties:
        alarms: { $ref: "#/components/schemas/Remarks" }
        wiring_faults: { $ref: "#/components/schemas/Remarks" }
    Router:
      type: object
      properties:
        configured: { type: boolean }
        workers_up: { type: number }
        open_requests: { type: number }
        requests: { type: number }
        hit_rate:
          type: [number, "null"]
        first_token_s: { $ref: "#/components/schemas/Times" }
        request_s: { $ref: "#/components/schemas/Times" }
    Queue:
      type: object
      properties:
        waiting: { type: number }
        jobs:
          type: array
          items:
            type: object
            properties:
              job: { type: string }
              queue: { type: string }
              pods:
                type: array
                items: { type: string }
              reason: { type: string }
              starts_in_s:
                type: [number, "null"]
