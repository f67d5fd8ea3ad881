// Starts Swagger UI. Its validator is a service on the internet, so that is off.

SwaggerUIBundle({ url: "openapi.json", dom_id: "#docs", validatorUrl: null, tryItOutEnabled: true });
