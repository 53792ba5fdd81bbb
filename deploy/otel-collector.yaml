# An OpenTelemetry Collector that sends to agentdiff beside the backend that you already have.
#   BACKEND_ENDPOINT=https://... AGENTDIFF_ENDPOINT=http://host:4318 AGENTDIFF_TOKEN=... \
#     otelcol --config deploy/otel-collector.yaml
# Older releases call the exporter otlphttp.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: localhost:4317
        max_recv_msg_size_mib: 64
      http:
        endpoint: localhost:4318

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 1024
  # With prompts, the default of 8,192 spans a batch can pass agentdiff's limit of 64 MiB.
  batch/agentdiff:
    send_batch_size: 512
    send_batch_max_size: 512
  batch:

exporters:
  otlp_http/backend:
    endpoint: ${env:BACKEND_ENDPOINT}
  otlp_http/agentdiff:
    endpoint: ${env:AGENTDIFF_ENDPOINT}
    compression: gzip
    headers:
      Authorization: Bearer ${env:AGENTDIFF_TOKEN}
    sending_queue:
      num_consumers: 4
    retry_on_failure:
      max_elapsed_time: 15m

service:
  # agentdiff has pipelines of its own, so that sampling or filtering for the backend does not cut its runs.
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_http/backend]
    logs:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_http/backend]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_http/backend]
    traces/agentdiff:
      receivers: [otlp]
      processors: [memory_limiter, batch/agentdiff]
      exporters: [otlp_http/agentdiff]
    # Some instrumentors send messages and tool calls as log records.
    logs/agentdiff:
      receivers: [otlp]
      processors: [memory_limiter, batch/agentdiff]
      exporters: [otlp_http/agentdiff]
