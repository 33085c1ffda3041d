// `tasklane mcp --bridge`, as a child process. It has the tools and holds the claims.

import { type ChildProcessWithoutNullStreams, execFileSync, spawn } from "node:child_process";
import * as launch from "./launch.ts";

export interface Description {
  instructions: string;
  /** This Pi was started for one task, by a runner or by another agent. */
  assigned: boolean;
  /** The one that is used unless another is named. */
  list: string;
  tools: {
    name: string;
    description: string;
    inputSchema: object;
    annotations?: { readOnlyHint?: boolean };
  }[];
}

export interface ToolResult {
  content: { type: "text"; text: string }[];
  structuredContent?: unknown;
  isError?: boolean;
}

export interface Notification {
  method: string;
}

export type Moment = "start" | { after_tool: object } | { turn_end: { is_busy: boolean } };

const MCP = ["mcp", "--bridge", ...launch.options, ...launch.serverOptions];

export function describe(cwd?: string): Description {
  const named = launch.list === null ? [] : [`--list=${launch.list}`];
  return JSON.parse(
    execFileSync(launch.program, [...MCP, ...named, "--describe"], { cwd, encoding: "utf8", stdio: "pipe" }),
  );
}

export class Server {
  onNotification: (notification: Notification) => void = () => {};
  readonly list: string;
  isAlive = true;
  readonly agent: string;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #exited: Promise<void>;
  readonly #calls = new Map<number, PromiseWithResolvers<unknown>>();
  #lastId = 0;

  static async open(cwd: string, agent: string, list: string): Promise<Server> {
    const server = new Server(cwd, agent, list);
    const clientInfo = { name: "pi", version: "1" };
    await server.request("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo });
    server.#send({ method: "notifications/initialized" });
    return server;
  }

  private constructor(cwd: string, agent: string, list: string) {
    this.agent = agent;
    this.list = list;
    this.#child = spawn(launch.program, [...MCP, `--as=${agent}`, `--list=${list}`], { cwd });
    let unfinished = "";
    let complaint = "";
    this.#child.stdout.setEncoding("utf8").on("data", (text: string) => {
      const lines = (unfinished + text).split("\n");
      unfinished = lines.pop() ?? "";
      for (const line of lines) this.#receive(line);
    });
    this.#child.stderr.on("data", (text) => (complaint += text));
    this.#child.on("error", (error) => (complaint += error.message));
    // Its closing says all that a failed write would.
    this.#child.stdin.on("error", () => {});
    this.#exited = new Promise((resolve) => {
      this.#child.on("close", () => {
        this.isAlive = false;
        for (const call of this.#calls.values()) call.reject(new Error(`tasklane has exited. ${complaint}`));
        resolve();
      });
    });
  }

  request<T>(method: string, params: object, signal?: AbortSignal): Promise<T> {
    if (!this.isAlive) return Promise.reject(new Error("tasklane has exited."));
    signal?.throwIfAborted();
    const id = ++this.#lastId;
    const call = Promise.withResolvers<unknown>();
    const cancel = (): void => {
      this.#send({ method: "notifications/cancelled", params: { requestId: id } });
      call.reject(signal?.reason);
    };
    this.#calls.set(id, call);
    signal?.addEventListener("abort", cancel);
    this.#send({ id, method, params });
    return call.promise.finally(() => {
      this.#calls.delete(id);
      signal?.removeEventListener("abort", cancel);
    }) as Promise<T>;
  }

  /** A method of tasklane's own protocol, on this list. */
  call<T>(method: string, params: object = {}): Promise<T> {
    return this.request("tasklane/call", { method, params });
  }

  /** What the model should be told at this moment, if anything. */
  tell(moment: Moment): Promise<string> {
    return this.request("tasklane/moment", { moment });
  }

  /** Its tasks are given back. */
  close(): Promise<void> {
    this.#child.stdin.end();
    return this.#exited;
  }

  #send(message: object): void {
    this.#child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  #receive(line: string): void {
    const { id, method, params, result, error } = JSON.parse(line);
    if (method === "tasklane/notification") this.onNotification(params);
    else if (error) this.#calls.get(id)?.reject(new Error(error.message));
    else if (method === undefined) this.#calls.get(id)?.resolve(result.value ?? result);
  }
}
