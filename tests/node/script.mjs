// A Pi extension for tests: a model that follows a script, and a plugin that runs subagents.
//
// The script is the prompt, or else SCRIPT: a JSON array of [tool, arguments], called one a turn.

import { execFile } from "node:child_process";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { fauxAssistantMessage, fauxProvider, fauxToolCall } from "@earendil-works/pi-ai";

const textOf = ({ content }) =>
  typeof content === "string" ? content : content.map((part) => part.text ?? "").join("");

export default function script(pi) {
  const faux = fauxProvider({ provider: "scripted", models: [{ id: "script" }] });
  let calls = [];
  const respond = ({ messages }) => {
    faux.appendResponses([respond]);
    const seen = messages.filter(({ role }) => role === "user" || role === "toolResult").map(textOf);
    appendFileSync(`${process.env.HOME}/seen.jsonl`, `${JSON.stringify(seen)}\n`);
    const call = calls.shift();
    return call
      ? fauxAssistantMessage(fauxToolCall(...call), { stopReason: "toolUse" })
      : fauxAssistantMessage("Done.");
  };
  faux.setResponses([respond]);
  pi.registerProvider(faux.provider);
  pi.on("before_agent_start", ({ prompt = "" }) => {
    const script = prompt.startsWith("[") ? prompt : (process.env.SCRIPT ?? "[]");
    calls = JSON.parse(script.replaceAll("$TASK", process.env.TASKLANE_TASK ?? ""));
  });

  const emit = (runId, status, metadata) =>
    pi.events.emit("pi:agent:lifecycle", {
      version: 2,
      eventId: `${runId}-${status}`,
      runId,
      agentId: `agent-${runId}`,
      parentSessionId: "parent",
      status,
      timestamp: new Date().toISOString(),
      metadata,
    });
  const tool = (name, run) =>
    pi.registerTool({
      name,
      label: name,
      description: name,
      parameters: { type: "object", properties: {}, additionalProperties: true },
      async execute(_id, given) {
        await run(given);
        return { content: [{ type: "text", text: "ok" }], details: {} };
      },
    });

  tool("agent_event", ({ run, status, metadata }) => emit(run, status, metadata));
  tool("agent_start", async ({ run, metadata, script }) => {
    emit(run, "running", metadata);
    const context = { version: 2, agentId: `agent-${run}`, runId: run, parentSessionId: "parent", metadata };
    const model = ["--offline", "--provider", "scripted", "--model", "script", "-e", fileURLToPath(import.meta.url)];
    const child = promisify(execFile)(process.execPath, [process.argv[1], ...model, "--no-session", "-p"], {
      env: { ...process.env, PI_AGENT_CONTEXT: JSON.stringify(context) },
    });
    child.child.stdin.end(JSON.stringify(script));
    await child;
    emit(run, "completed", metadata);
  });
  pi.events.on("pi:agent:status-request", () => {
    const alive = existsSync("alive.json") ? JSON.parse(readFileSync("alive.json", "utf8")) : [];
    for (const { run, metadata } of alive) emit(run, "running", metadata);
  });
  pi.registerCommand("goto", { handler: async (id, ctx) => void (await ctx.navigateTree(id)) });
  pi.registerCommand("again", { handler: (_text, ctx) => ctx.reload() });
}
