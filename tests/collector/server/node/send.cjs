// Sends a span and a log record with each OTLP exporter of the Node SDK, plain and compressed.
// Usage: node send.cjs HTTP_ENDPOINT GRPC_ENDPOINT. The token and certificate come from OTEL_* variables.
const { LoggerProvider, BatchLogRecordProcessor } = require("@opentelemetry/sdk-logs");
const { BasicTracerProvider, BatchSpanProcessor } = require("@opentelemetry/sdk-trace-base");

const [http, grpc] = process.argv.slice(2);

async function send(protocol, compression) {
  const { OTLPTraceExporter } = require(`@opentelemetry/exporter-trace-otlp-${protocol}`);
  const { OTLPLogExporter } = require(`@opentelemetry/exporter-logs-otlp-${protocol}`);
  const options = (signal) => ({ url: protocol === "grpc" ? grpc : `${http}/v1/${signal}`, compression });
  const tracers = new BasicTracerProvider({
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter(options("traces")))],
  });
  const loggers = new LoggerProvider({
    processors: [new BatchLogRecordProcessor({ exporter: new OTLPLogExporter(options("logs")) })],
  });
  const name = `${protocol} ${compression}`;
  const attributes = { tokens: 25, unknown: NaN, cut: "😀".slice(0, 1) };
  tracers.getTracer("test").startSpan(name, { attributes }).end();
  loggers.getLogger("test").emit({ eventName: name, body: { content: "Hi" } });
  await Promise.all([tracers.shutdown(), loggers.shutdown()]);
}

for (const protocol of ["http", "proto", "grpc"]) {
  for (const compression of ["none", "gzip"]) send(protocol, compression);
}
