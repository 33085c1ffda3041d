// tasklane for Pi, in place of pi-todo. It only joins Pi's events to tasklane, which has the rules.

import type { BoundaryResult, BoundaryState, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as binding from "./binding.ts";
import * as command from "./command.ts";
import { type Description, describe, type Moment, Server, type ToolResult } from "./server.ts";
import { draw } from "./widget.ts";

const GO_ON = /^\s*(please\s+)?(continue|go on|go ahead|proceed|keep going|resume)\b|^\s*请?(继续|繼續)/i;
const TURNS_BETWEEN_DIGESTS = 10;
/** How long subagents have to answer for their runs. */
const GRACE_MS = 2000;
/** The server outlives a reload of this code, and so do its claims. */
const kept = globalThis as { tasklaneServer?: Server | undefined };

export default function tasklane(pi: ExtensionAPI): void {
  // The user, the project and a runner may each have brought a copy.
  const roll = { isLoaded: false };
  pi.events.emit("tasklane:roll-call", roll);
  if (roll.isLoaded) return;
  pi.events.on("tasklane:roll-call", (asked) => Object.assign(asked as object, { isLoaded: true }));
  try {
    join(pi, describe());
  } catch (error) {
    const complaint = `tasklane cannot be run, so try "tasklane setup pi" again: ${(error as Error).message}`;
    pi.on("session_start", (_event, ctx) => ctx.ui.notify(complaint, "warning"));
  }
}

function join(pi: ExtensionAPI, { instructions, assigned, tools }: Description): void {
  let ready: Promise<Server> | undefined;
  let mustRecover = false;
  let turnsUntilDigest = 0;

  const note = (content: string) => ({ customType: "tasklane", content, display: true });
  const digest = (content: string) => ({ customType: "tasklane-digest", content, display: false });

  function requestStatus(ctx: ExtensionContext): void {
    const parentSessionId = ctx.sessionManager.getSessionId();
    pi.events.emit("pi:agent:status-request", { version: 2, parentSessionId, timestamp: new Date().toISOString() });
  }

  async function open(ctx: ExtensionContext, named?: string): Promise<Server> {
    const list = named ?? describe(ctx.cwd).list;
    const agent = (assigned && process.env.TASKLANE_AGENT) || `pi-${ctx.sessionManager.getSessionId().slice(-8)}`;
    let server = kept.tasklaneServer;
    if (!server?.isAlive || server.agent !== agent || server.list !== list) {
      await server?.close();
      server = kept.tasklaneServer = await Server.open(ctx.cwd, agent, list);
      if (ctx.hasUI) await server.request("tasklane/watch", {});
    }
    const opened = server;
    const redraw = (): void => void (ctx.hasUI && draw(ctx, opened).catch(() => {}));
    const wake = async (): Promise<void> => {
      const mail = await opened.tell({ after_tool: {} });
      if (mail) pi.sendMessage(note(mail), { triggerTurn: true, deliverAs: "steer" });
    };
    server.onNotification = ({ method }) => {
      if (method === "changed") redraw();
      if (method === "status_request") requestStatus(ctx);
      if (method === "message" && ctx.isIdle()) wake().catch(() => {});
    };
    redraw();
    turnsUntilDigest = 0;
    return server;
  }

  /** Takes up the list of the branch that is now current, or a copy of it. */
  async function bind(ctx: ExtensionContext): Promise<Server> {
    const seen = assigned ? undefined : binding.seen(ctx);
    const server = await open(ctx, seen?.list ?? kept.tasklaneServer?.list);
    if (!seen || !binding.isShared(ctx, seen)) return server;
    const copy = await open(ctx, await binding.clone(ctx, server, seen.revision));
    await binding.record(pi, ctx, copy);
    return copy;
  }

  /** A server that has died, or never started, is tried afresh. */
  function current(ctx: ExtensionContext): Promise<Server> {
    const again = (): Promise<Server> => bind(ctx);
    ready = ready ? ready.then((server) => (server.isAlive ? server : again()), again) : again();
    return ready;
  }

  /** Not at the start, when the plugin that runs subagents may not be listening yet. */
  async function recover(ctx: ExtensionContext): Promise<Server> {
    const server = await current(ctx);
    if (mustRecover) {
      mustRecover = false;
      const recovery = server.call("list.recover", { grace_ms: GRACE_MS }).catch(() => {});
      requestStatus(ctx);
      await recovery;
    }
    return server;
  }

  async function tell(ctx: ExtensionContext, moment: Moment): Promise<string> {
    return (await current(ctx)).tell(moment);
  }

  async function digestIfDue(ctx: ExtensionContext): Promise<string> {
    if (turnsUntilDigest > 0) return "";
    turnsUntilDigest = TURNS_BETWEEN_DIGESTS;
    return tell(ctx, "start");
  }

  function adding(event: BoundaryState, messages: ReturnType<typeof note>[]): BoundaryResult {
    const said = messages.filter(({ content }) => content !== "");
    return { entries: [...event.entries, ...said.map((message) => ({ type: "custom_message" as const, ...message }))] };
  }

  for (const { name, description, inputSchema, annotations } of tools) {
    pi.registerTool({
      name,
      label: name,
      description,
      promptSnippet: description,
      promptGuidelines: name === "todo_update" ? instructions.split("\n").map((line) => line.replace(/^- /, "")) : [],
      parameters: inputSchema as never,
      // pi-todo clears a field with null, which Pi would not let through.
      prepareArguments(given) {
        const fields = Object.entries(given ?? {});
        const nulls = fields.filter(([, value]) => value === null).map(([field]) => field);
        return { ...Object.fromEntries(fields.filter(([, value]) => value !== null)), nulls } as never;
      },
      async execute(_id, prepared, signal, _onUpdate, ctx) {
        const { nulls = [], ...rest } = prepared as { nulls?: string[] };
        const given = { ...rest, ...Object.fromEntries(nulls.map((field) => [field, null])) };
        const server = await current(ctx);
        const result = await server.request<ToolResult>("tools/call", { name, arguments: given }, signal);
        if (result.isError) throw new Error(result.content[0]?.text);
        if (!assigned && !annotations?.readOnlyHint) await binding.record(pi, ctx, server, 1);
        return { content: result.content, details: result.structuredContent };
      },
    });
  }

  pi.registerCommand("todo", {
    description: `Show or change the task list: ${command.USAGE}`,
    async handler(text, ctx) {
      const use = /^use(?:\s+(\S+))?$/.exec(text.trim());
      if (use && !assigned) {
        ready = open(ctx, use[1]);
        ctx.ui.notify(`Now on the list ${(await ready).list}.`);
      }
      const server = await recover(ctx);
      if (use || (await command.run(pi, ctx, server.list, text.trim()))) {
        turnsUntilDigest = 0;
        await binding.record(pi, ctx, server, use ? 0 : 1);
      }
    },
  });

  pi.events.on("pi:agent:lifecycle", (event) => {
    const metadata = (event as { metadata?: Record<string, unknown> } | undefined)?.metadata;
    const { version, eventId, runId, agentId, parentSessionId, status, timestamp } = Object(event);
    const known = { version, eventId, runId, agentId, parentSessionId, status, timestamp, metadata };
    // Whether an event is stale or malformed is for the daemon to say, and no concern of its sender.
    if (metadata?.["pi.todo/list-id"]) kept.tasklaneServer?.call("agent.lifecycle", known).catch(() => {});
  });

  pi.on("session_start", async (_event, ctx) => {
    const seen = binding.seen(ctx);
    mustRecover = !assigned && seen !== undefined && !binding.isShared(ctx, seen);
    await current(ctx);
  });

  pi.on("session_tree", async (_event, ctx) => {
    ready = bind(ctx);
    await ready;
  });

  pi.on("session_compact", () => {
    turnsUntilDigest = 0;
  });

  pi.on("before_agent_start", async (event, ctx) => {
    await recover(ctx);
    if (event.messageType === "user" && GO_ON.test(event.prompt)) turnsUntilDigest = 0;
    const text = await digestIfDue(ctx);
    return text ? { message: digest(text) } : undefined;
  });

  pi.on("turn_end", async (event, ctx) => {
    turnsUntilDigest -= 1;
    // Others change the list too, and a fork from here should have what this branch could see.
    if (!assigned && binding.seen(ctx)) await binding.record(pi, ctx, await current(ctx));
    if (event.toolResults.length === 0) return undefined;
    return adding(event, [digest(await digestIfDue(ctx)), note(await tell(ctx, { after_tool: {} }))]);
  });

  pi.on("agent_before_settle", async (event, ctx) => {
    const text = event.outcome === "completed" ? await tell(ctx, { turn_end: { is_busy: false } }) : "";
    return text ? { ...adding(event, [note(text)]), continue: true } : undefined;
  });

  pi.on("session_shutdown", async ({ reason }) => {
    const server = kept.tasklaneServer;
    if (server) server.onNotification = () => {};
    if (reason === "reload") return;
    kept.tasklaneServer = undefined;
    await server?.close();
  });
}
