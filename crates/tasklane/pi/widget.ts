// The list in a few lines, above the editor.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Server } from "./server.ts";

const ROWS = 5;

interface Task {
  id: string;
  title: string;
  active_form?: string;
  status: string;
  owner?: string;
}

interface Page {
  counts: Record<string, number>;
  tasks: Task[];
}

const MARKS: Record<string, string> = { in_progress: "●", awaiting_approval: "?", on_hold: "!", pending: "○" };

function row(task: Task): string {
  const doing = task.owner ? `${task.active_form ?? task.title} (${task.owner})` : task.title;
  const inert = `${MARKS[task.status]} ${task.id} ${doing}`.replace(/[\p{Cc}\p{Bidi_Control}]/gu, " ");
  return [...inert].slice(0, 120).join("");
}

export async function draw(ctx: ExtensionContext, server: Server): Promise<void> {
  const filters = [{ status: "in_progress" }, { status: ["awaiting_approval", "on_hold"] }, { ready: true }];
  const find = (filter: object): Promise<Page> => server.call("task.list", { ...filter, limit: ROWS });
  // The list may not have been made.
  const pages = await Promise.all(filters.map(find)).catch((): Page[] => []);
  const counts = pages[0]?.counts ?? {};
  const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const rows = pages.flatMap((page) => page.tasks).map(row);
  const heading = `Tasks: ${counts.completed ?? 0}/${total} completed`;
  ctx.ui.setWidget("tasklane", rows.length > 0 ? [heading, ...rows.slice(0, ROWS)] : undefined);
}
