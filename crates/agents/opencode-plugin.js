// An OpenCode plugin for tasklane's runner. It sends what `opencode acp` leaves out, on the same connection.

const GRANTED = ["edit", "bash", "webfetch", "websearch"];
const KINDS = { edit: "edit", bash: "execute", webfetch: "fetch", websearch: "fetch" };
const OPTIONS = [
  { optionId: "once", name: "Allow", kind: "allow_once" },
  { optionId: "reject", name: "Reject", kind: "reject_once" },
];

function send(message) {
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
}

function askInsteadOfAllowing(rule) {
  if (typeof rule === "string") return rule === "allow" ? "ask" : rule;
  return Object.fromEntries(Object.entries(rule).map(([pattern, action]) => [pattern, askInsteadOfAllowing(action)]));
}

// The last rule that matches wins, so ours go first. A task's own limits also bind what the user's rules allow.
function putOurRulesFirst(rules) {
  const isNarrowed = process.env.TASKLANE_NARROWED === "1";
  const ordered = {};
  for (const name of GRANTED) {
    if (rules[`${name}*`] === "ask") ordered[`${name}*`] = "ask";
  }
  for (const [name, rule] of Object.entries(rules)) {
    ordered[name] = isNarrowed && (name === "*" || GRANTED.includes(name)) ? askInsteadOfAllowing(rule) : rule;
  }
  return ordered;
}

export default async ({ client }) => {
  const questions = new Map();
  let isListening = false;

  function listen() {
    isListening = true;
    let unfinished = "";
    process.stdin.on("data", (bytes) => {
      const lines = (unfinished + bytes).split("\n");
      unfinished = lines.pop();
      for (const line of lines) {
        const { id, result } = JSON.parse(line);
        const session = questions.get(id);
        if (!questions.delete(id)) continue;
        const response = result?.outcome?.optionId ?? "reject";
        client.postSessionIdPermissionsPermissionId({ path: { id: session, permissionID: id }, body: { response } });
      }
    });
  }

  // OpenCode does not pass on a subagent's request for permission, so the subagent would wait for ever.
  async function askForSubagent({ id, sessionID, permission, patterns, metadata, tool }) {
    const session = await client.session.get({ path: { id: sessionID } });
    if (!session.data?.parentID) return;
    if (!isListening) listen();
    questions.set(id, sessionID);
    const paths = permission === "edit" ? patterns : [];
    const toolCall = {
      toolCallId: tool?.callID ?? id,
      title: `${permission} ${patterns.join(" ")}`,
      kind: KINDS[permission] ?? "other",
      rawInput: metadata,
      locations: paths.map((path) => ({ path })),
    };
    send({ id, method: "session/request_permission", params: { sessionId: sessionID, toolCall, options: OPTIONS } });
  }

  return {
    async config(config) {
      config.permission = putOurRulesFirst(config.permission ?? {});
    },
    async event({ event: { type, properties } }) {
      if (type === "message.part.updated" && properties.part.type === "step-finish") {
        send({ method: "_tasklane/step", params: properties.part });
      } else if (type === "session.status" && properties.status.type === "retry") {
        send({ method: "_tasklane/retry", params: properties.status });
      } else if (type === "session.error") {
        const { statusCode, message } = properties.error?.data ?? {};
        send({ method: "_tasklane/error", params: { sessionId: properties.sessionID, statusCode, message } });
      } else if (type === "permission.asked") {
        await askForSubagent(properties);
      }
    },
  };
};
