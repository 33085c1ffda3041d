// Which list a branch of the conversation works on, kept in Pi's own entries.

import { randomBytes } from "node:crypto";
import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Server } from "./server.ts";

const ENTRY = "tasklane-binding";

export interface Binding {
  list: string;
  revision: number;
  session: string;
  /** How many changes this session had made to the list. */
  changes: number;
}

function bindings(entries: SessionEntry[]): Binding[] {
  return entries.flatMap((entry) =>
    entry.type === "custom" && entry.customType === ENTRY ? [entry.data as Binding] : [],
  );
}

/** The list as this branch last saw it. There is none until the branch has changed one. */
export function seen(ctx: ExtensionContext): Binding | undefined {
  return bindings(ctx.sessionManager.getBranch()).at(-1);
}

function changesTo(ctx: ExtensionContext, name: string): number {
  return bindings(ctx.sessionManager.getEntries()).findLast(({ list }) => list === name)?.changes ?? 0;
}

/** Whether it is another session's, or another branch of this one has changed the list since. */
export function isShared(ctx: ExtensionContext, binding: Binding): boolean {
  return binding.session !== ctx.sessionManager.getSessionId() || changesTo(ctx, binding.list) !== binding.changes;
}

export async function record(pi: ExtensionAPI, ctx: ExtensionContext, server: Server, made = 0): Promise<void> {
  const last = seen(ctx);
  const described = await server.call<{ revision: number }>("list.get").catch(() => undefined);
  const revision = described?.revision ?? (last?.list === server.list ? last.revision : 0);
  const changes = changesTo(ctx, server.list) + (revision === last?.revision ? 0 : made);
  const binding = { list: server.list, revision, session: ctx.sessionManager.getSessionId(), changes };
  if (JSON.stringify(binding) !== JSON.stringify(last)) pi.appendEntry<Binding>(ENTRY, binding);
}

/** Copies the list as it was, without its claims, and returns the copy's name. */
export async function clone(ctx: ExtensionContext, server: Server, revision: number): Promise<string> {
  const to = `${server.list.replace(/~[0-9a-f]{6}$/, "").slice(0, 190)}~${randomBytes(3).toString("hex")}`;
  try {
    if (revision > 0) await server.call("list.fork", { to, at: revision });
    ctx.ui.notify(`This branch has a list of its own, ${to}. "/todo use" goes back to the shared one.`);
  } catch (error) {
    ctx.ui.notify(`This branch starts with an empty list, ${to}: ${(error as Error).message}`, "warning");
  }
  return to;
}
