// A mail service that logs JSON. Every error is Node's own.
const fs = require("node:fs");
const http = require("node:http");

const log = (level, fields) => console.log(JSON.stringify({ time: new Date().toISOString(), level, ...fields }));
const settings = process.env.SETTINGS ? JSON.parse(fs.readFileSync(process.env.SETTINGS, "utf8")) : { batch: 10 };

async function send() {
  if (process.env.OUTBOX) {
    fs.writeFileSync(`${process.env.OUTBOX}/${process.pid}.eml`, "");
    fs.writeFileSync(`${process.env.OUTBOX}/${Date.now()}.eml`, "x".repeat(4096));
  }
  if (process.env.ORDERS_URL) {
    const reply = await fetch(process.env.ORDERS_URL, { signal: AbortSignal.timeout(1500) });
    await reply.text();
    if (!reply.ok) throw new Error(`Request failed with status code ${reply.status}`);
  }
}

const describe = (error) => ({ msg: error.message, cause: error.cause?.message });
http
  .createServer((request, response) =>
    send().then(
      () => response.end("ok"),
      (error) => response.writeHead(500).end(JSON.stringify(describe(error))),
    ),
  )
  .listen(Number(process.env.NOMAD_PORT_http), () => log("info", { msg: "ready", batch: settings.batch }));
setInterval(() => send().then(() => log("info", { msg: "batch sent" }), (error) => log("error", describe(error))), 4000);
for (const name of ["SIGINT", "SIGTERM"]) process.on(name, () => process.exit(0));
