// Eight MCP clients work through one plan, and a ninth is killed. Prints who claimed what.

import assert from "node:assert/strict";
import { Client, SUPPORTED_PROTOCOL_VERSIONS } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

// The client also lists a draft from before the protocol's first published version.
const oldest = SUPPORTED_PROTOCOL_VERSIONS.filter((version) => version >= "2024-11-05").sort()[0];
const options = {
  oldest: { supportedProtocolVersions: [oldest] },
  newest: { versionNegotiation: { mode: "auto" } },
}[process.argv[2]];
const claims = [];

async function connect() {
  const client = new Client({ name: "team", version: "1" }, options);
  const transport = new StdioClientTransport({ command: "tasklane", args: ["mcp"], env: process.env });
  await client.connect(transport);
  assert.equal((await client.listTools()).tools.length, 8);
  const call = async (name, given) => {
    const result = await client.callTool({ name, arguments: given });
    assert.ok(!result.isError, result.content[0].text);
    return result.content[0].text;
  };
  const claim = async () => {
    const text = await call("todo_claim", { wait_seconds: 50 });
    const task = /^Claimed (\S+),/.exec(text)?.[1];
    if (task) claims.push({ task });
    else assert.match(text, /finished/);
    return task;
  };
  return { client, transport, call, claim };
}

async function work({ call, claim }) {
  for (let id = await claim(); id; id = await claim()) {
    await call("todo_update", { id, status: "completed", summary: "Done" });
  }
}

const [doomed, ...team] = await Promise.all(Array.from({ length: 9 }, connect));
const layer = (depth) =>
  Array.from({ length: 12 }, (_, place) => ({
    id: `t${depth}-${place}`,
    subject: `Task ${place} of layer ${depth}`,
    depends_on: depth === 0 ? ["root"] : [`t${depth - 1}-${place}`, `t${depth - 1}-${(place + 5) % 12}`],
  }));
const items = [
  { id: "root", subject: "Root", depends_on: [] },
  ...Array.from({ length: 10 }, (_, depth) => layer(depth)).flat(),
];
await doomed.call("write_todo", { items, global_direction: "Finish" });
await doomed.claim();

const working = Promise.all(team.map(work));
await Promise.all(team.map(({ call }) => call("todo_list", {})));
process.kill(doomed.transport.pid, "SIGKILL");
await working;

const versions = [...new Set(team.map(({ client }) => client.getNegotiatedProtocolVersion()))];
await Promise.all([doomed, ...team].map(({ client }) => client.close()));
console.log(JSON.stringify({ versions, claims }));
