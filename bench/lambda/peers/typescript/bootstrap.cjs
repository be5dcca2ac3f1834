// The least that a Node runtime client does. AWS's own, aws-lambda-ric, compiles curl when it is installed.
const http = require("node:http");

const { handler } = require(process.argv[2]);
const [host, port] = process.env.AWS_LAMBDA_RUNTIME_API.split(":");
const agent = new http.Agent({ keepAlive: true, maxSockets: 1 });

function call(method, path, body) {
  return new Promise((resolve, reject) => {
    const request = http.request({ host, port, agent, method, path: `/2018-06-01/runtime/invocation/${path}` });
    request.on("error", reject).end(body);
    request.on("response", (response) => {
      const chunks = [];
      response.on("data", (chunk) => chunks.push(chunk));
      response.on("end", () => resolve({ headers: response.headers, body: Buffer.concat(chunks) }));
    });
  });
}

async function serve() {
  for (;;) {
    const { headers, body } = await call("GET", "next");
    const context = {
      awsRequestId: headers["lambda-runtime-aws-request-id"],
      invokedFunctionArn: headers["lambda-runtime-invoked-function-arn"],
      functionName: process.env.AWS_LAMBDA_FUNCTION_NAME,
      memoryLimitInMB: process.env.AWS_LAMBDA_FUNCTION_MEMORY_SIZE,
      getRemainingTimeInMillis: () => headers["lambda-runtime-deadline-ms"] - Date.now(),
    };
    const answer = await handler(JSON.parse(body), context);
    await call("POST", `${context.awsRequestId}/response`, JSON.stringify(answer));
  }
}

serve();
