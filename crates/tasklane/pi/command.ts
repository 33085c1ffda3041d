// `/todo`, which is tasklane's command line under pi-todo's words.

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as launch from "./launch.ts";

export const USAGE = "[list | inspect ID | delete ID | approve ID | clear | use [LIST] | [import] FILE or TEXT]";

/** Says whether the list may have changed. */
export async function run(pi: ExtensionAPI, ctx: ExtensionContext, list: string, text: string): Promise<boolean> {
  const tasklane = async (...words: string[]): Promise<boolean> => {
    const ran = await pi.exec(launch.program, [...launch.options, `--list=${list}`, ...words], { cwd: ctx.cwd });
    ctx.ui.notify((ran.stdout + ran.stderr).trim(), ran.code === 0 ? "info" : "error");
    return ran.code === 0;
  };
  const confirmed = async (question: string, ...words: string[]): Promise<boolean> =>
    (await ctx.ui.confirm(question, "Any attempt in progress ends with it.")) && tasklane(...words);

  const [, verb, id] = /^(inspect|delete|approve)\s+(\S+)$/.exec(text) ?? [];
  if (text === "" || text === "list" || verb === "inspect") {
    await (id ? tasklane("show", "--", id) : tasklane("list", "--limit=20", ...(text ? [] : ["--open"])));
    return false;
  }
  if (verb === "approve" && id) return tasklane("approve", "--", id);
  if (verb === "delete" && id) return confirmed(`Delete ${id}?`, "remove", "--detach", "--force", "--yes", "--", id);
  if (text === "clear") return confirmed(`Remove every task of ${list}?`, "clear", "--force", "--yes");

  if (/^(help|show|list|inspect|delete|approve|clear|use|import)(\s+\S+){0,2}$/.test(text) && !/^import\s/.test(text)) {
    ctx.ui.notify(`/todo ${USAGE}`);
    return false;
  }
  const plan = text.replace(/^import\s+/, "");
  const file = resolve(ctx.cwd, plan.replace(/^@/, ""));
  // One word is a mistyped file or command, and no plan.
  const isFile = existsSync(file) || !/\s/.test(plan);
  return isFile ? tasklane("import", file) : tasklane("import", `--text=${plan}`);
}
