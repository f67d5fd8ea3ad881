// Starts Swagger UI. Its validator is a service on the internet, so that is off.

// Swagger UI parses each field of a form as JSON, which would round long integers and turn the label 1.50
// into 1.5. A quoted field parses back to what was typed.
function withQuotedFields(request) {
  if (typeof request.requestBody !== "object" || !request.requestBody) return request;
  const fields = Object.entries(request.requestBody).map(([name, value]) => [
    name,
    typeof value === "string" ? JSON.stringify(value) : value,
  ]);
  return { ...request, requestBody: Object.fromEntries(fields) };
}

function fieldsAsTyped({ fn: { buildRequest, execute } }) {
  return {
    fn: {
      buildRequest: (request) => buildRequest(withQuotedFields(request)),
      execute: (request) => execute(withQuotedFields(request)),
    },
  };
}

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#docs",
  validatorUrl: null,
  tryItOutEnabled: true,
  plugins: [fieldsAsTyped],
});
